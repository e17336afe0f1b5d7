package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// unknownUnit is the state of a unit that systemd did not tell of.
const unknownUnit = "unknown"

// ErrUnitsUnknown is for a host whose systemd does not answer.
var ErrUnitsUnknown = hint.Add(errors.New("systemd did not tell the state of the host's units"),
	"run this again once the host answers: systemctl status")

// Unknown lists the looks at a host that failed or timed out.
type Unknown struct {
	// Units is true if systemd did not tell the state of some unit.
	Units bool
	// Firewalls names those that may be on, and did not list their rules.
	Firewalls []string

	images bool
}

func parseUnknown(values map[string][]string) Unknown {
	failed := setOf(values["unknown"])
	unitStates := slices.Collect(maps.Values(pairs(values["unit"])))
	unknown := Unknown{images: failed["images"], Units: hasSystemd(values) && slices.Contains(unitStates, unknownUnit)}
	for _, firewall := range []string{"ufw", "firewalld"} {
		if failed[firewall] {
			unknown.Firewalls = append(unknown.Firewalls, firewall)
		}
	}
	return unknown
}

func hasSystemd(values map[string][]string) bool { return !slices.Contains(values["lacks"], "systemd") }

// ImagesUnknown reports whether the runtime may hold images that the facts do not show, as it is hung or stopped.
func (n *Node) ImagesUnknown() bool {
	runtime := n.Runtime()
	stopped := !n.Facts.CRISockets[runtime.Socket] && n.Facts.Units[ContainerdUnit].Installed
	return runtime.TakesImages && (n.Facts.Unknown.images || stopped)
}

// LearnImages waits for the runtime to list its images if they are unknown, and then gathers the facts again.
func (n *Node) LearnImages(ctx context.Context) error {
	const patience = time.Minute
	if !n.ImagesUnknown() {
		return nil
	}
	socket := n.Runtime().Socket
	if _, err := n.Query(ctx, script.AwaitImages(socket, patience)); err != nil {
		return err
	}
	if err := n.Observe(ctx); err != nil {
		return err
	}
	if n.ImagesUnknown() {
		return hint.Add(fmt.Errorf("the runtime at %s keeps failing to list its images", socket),
			"restart it, and run this again")
	}
	return nil
}
