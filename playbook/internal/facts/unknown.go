package facts

import (
	"errors"
	"maps"
	"slices"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

// unknownUnit is the state of a unit that systemd did not report.
const unknownUnit = "unknown"

// ErrUnitsUnknown is for a host whose systemd does not answer.
var ErrUnitsUnknown = hint.Add(errors.New("systemd did not tell the state of the host's units"),
	"run this again once the host answers: systemctl status")

// Unknown lists the checks on a host that failed or timed out.
type Unknown struct {
	// Units is true if systemd did not tell the state of some unit.
	Units bool
	// Firewalls names those that may be on, and did not list their rules.
	Firewalls []string

	// Images is true if the runtime did not list them.
	Images bool
}

func parseUnknown(values map[string][]string) Unknown {
	failed := setOf(values["unknown"])
	unitStates := slices.Collect(maps.Values(pairs(values["unit"])))
	unknown := Unknown{Images: failed["images"], Units: hasSystemd(values) && slices.Contains(unitStates, unknownUnit)}
	for _, name := range []string{"ufw", "firewalld"} {
		if failed[name] {
			unknown.Firewalls = append(unknown.Firewalls, name)
		}
	}
	return unknown
}

func hasSystemd(values map[string][]string) bool { return !slices.Contains(values["lacks"], "systemd") }
