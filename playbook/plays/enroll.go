package plays

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet"
	"github.com/yurtfleet/yurtfleet/playbook/internal/relay"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/callhome"
)

// DefaultEnrollTime is what zero stands for in EnrollOptions.
const DefaultEnrollTime = 7 * 24 * time.Hour

// EnrollOptions say which host is to call home.
type EnrollOptions struct {
	Name string
	// Expires is how long the script works.
	Expires time.Duration
	// Replace allows a name that is enrolled. The box that has it now is shut out at once.
	Replace bool
}

// Enroll returns a shell script that makes a host call home, when it is run there as root. The script is a secret until it has run.
func Enroll(ctx context.Context, options Options, how EnrollOptions) (string, error) {
	options.Selection = inventory.Selection{}
	e := &enrollment{EnrollOptions: how}
	_, err := play(ctx, options, func(r *run) []stage {
		e.run = r
		r.selectOnly(func(*fleet.Host) bool { return false })
		return []stage{e.findHost, e.requireRelays, r.prepareRelays, e.invite}
	})
	return e.script, err
}

type enrollment struct {
	*run
	EnrollOptions
	host   *fleet.Host
	script string
}

func (e *enrollment) findHost(context.Context) error {
	named := e.Hosts.Where(func(h *fleet.Host) bool { return h.Name == strings.ToLower(e.Name) && h.Name != "" })
	switch {
	case e.Expires < 0:
		return fleet.Refuse(errors.New("the script must expire after a time that is positive"))
	case len(named) == 0:
		return fleet.Refuse(hint.Add(fmt.Errorf("the inventory has no host named %q", e.Name), "list it first, with callHome: true"))
	case !named[0].Host.CallHome:
		return fleet.Refuse(hint.Add(fmt.Errorf("%s does not call home", named[0]), "set callHome: true on it, or on its pool"))
	}
	e.host = named[0]
	return fleet.Refuse(relay.RequireMasters(e.Inventory))
}

func (e *enrollment) requireRelays(ctx context.Context) error {
	err := e.Relays.Read(ctx)
	if errors.Is(err, relay.ErrNoRelay) {
		return hint.Add(err, "set them up with: yurtfleet init")
	}
	return err
}

func (e *enrollment) invite(ctx context.Context) error {
	h, expires := e.host, time.Now().Add(cmp.Or(e.Expires, DefaultEnrollTime))
	route, err := e.ssh.Resolve(h.Target())
	if err != nil {
		return fleet.Refuse(fmt.Errorf("%s: %w", h, err))
	}
	if e.Relays.Box(h.Name).HasKey() && !e.Replace {
		return fleet.Refuse(hint.Add(fmt.Errorf("%s is enrolled already", h), "if another box is to take its place, or it was reinstalled, add --replace"))
	}
	credential, err := e.Relays.Invite(h.Name, expires)
	if err != nil {
		return fleet.Refuse(err)
	}
	if err := e.Relays.Sync(ctx); errors.As(err, new(relay.PartialError)) {
		h.Warn("%s; the next apply tells the others", err)
	} else if err != nil {
		return err
	}
	tunnel := callhome.Tunnel(h.Host, route.Port, e.Relays)
	tunnel.MayWait = true
	e.script = fmt.Sprintf("#!/bin/sh\n# Run this as root, to make the host call home as %s. It works once, and until %s.\n# Until then, keep it secret.\n%s",
		h, expires.UTC().Format(time.RFC3339), script.Text(script.WithInput(string(credential), script.InstallTunnel(tunnel))))
	return nil
}
