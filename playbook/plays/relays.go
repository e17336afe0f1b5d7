package plays

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet"
	"github.com/yurtfleet/yurtfleet/playbook/internal/relay"
)

func hasRelay(h *fleet.Host) bool { return h.Facts.HasRelay }

// prepareRelays decides what the relays are to be, if there is any use for them.
func (r *run) prepareRelays(ctx context.Context) error {
	if !r.UsesRelays() {
		return nil
	}
	return cmp.Or(r.Relays.Prepare(ctx, r.Cluster.Denylist().Revoked), r.Relays.Locate(func(host *inventory.Host) (string, error) {
		route, err := r.ssh.Resolve(r.Hosts[slices.IndexFunc(r.Hosts, func(h *fleet.Host) bool { return h.Host == host })].Target())
		return route.Host, err
	}))
}

// withCaller is a play for one host that calls home, and need not have done so yet.
func withCaller(ctx context.Context, options Options, name string, use func(context.Context, *run, *fleet.Host) error) error {
	options.Selection = inventory.Selection{}
	_, err := play(ctx, options, func(r *run) []stage {
		r.selectOnly(func(*fleet.Host) bool { return false })
		return []stage{func(ctx context.Context) error {
			named := r.Hosts.Where(func(h *fleet.Host) bool { return h.Name == strings.ToLower(name) && h.Name != "" })
			switch {
			case len(named) == 0:
				return fleet.Refuse(hint.Add(fmt.Errorf("the inventory has no host named %q", name), "list it first, with callHome: true"))
			case !named[0].Host.CallHome:
				return fleet.Refuse(hint.Add(fmt.Errorf("%s does not call home", named[0]), "set callHome: true on it, or on its pool"))
			}
			if err := relay.RequireMasters(r.Inventory); err != nil {
				return fleet.Refuse(err)
			}
			return use(ctx, r, named[0])
		}}
	})
	return err
}

// A TunnelState says whether a host that calls home has got through.
type TunnelState string

// The values of TunnelState.
const (
	TunnelConnected   TunnelState = "connected"
	TunnelOff         TunnelState = "off"
	TunnelInvited     TunnelState = "invited"
	TunnelNotEnrolled TunnelState = "not enrolled"
	TunnelRevoked     TunnelState = "revoked"
)

// A TunnelStatus is what the relays say of a host.
type TunnelStatus struct {
	State TunnelState
	// Relays names the masters that it is connected to.
	Relays []string
	// LastSeen is zero for one that is not enrolled.
	LastSeen time.Time
}

// findCallers says nothing of any host if no relay answers.
func (s *status) findCallers(ctx context.Context) error {
	hosts := s.Hosts.Selected().Where(func(h *fleet.Host) bool { return h.Host.CallHome })
	if len(hosts) == 0 {
		return nil
	}
	if err := s.Relays.Read(ctx); err != nil && !errors.Is(err, relay.ErrNoRelay) {
		return context.Cause(ctx) // the hosts' own errors tell of it
	}
	callers, err := s.Relays.Callers(ctx)
	if err != nil {
		s.Cluster.Warn("not every relay has told who is connected: %s", err)
	}
	for _, h := range hosts {
		s.details[h].Tunnel = tunnelStatus(s.Relays.Box(h.Name), callers[h.Name])
	}
	return nil
}

func tunnelStatus(box relay.Box, caller relay.Caller) *TunnelStatus {
	status := &TunnelStatus{State: TunnelNotEnrolled, Relays: caller.Relays, LastSeen: caller.LastSeen.UTC().Truncate(time.Second)}
	switch {
	case len(caller.Relays) > 0:
		status.State = TunnelConnected
	case box.HasKey():
		status.State = TunnelOff
	case box.Status == relay.Revoked:
		status.State = TunnelRevoked
	case box.Status == relay.Invited && time.Now().Before(box.Time):
		status.State = TunnelInvited
	}
	return status
}

// readRelays makes sure that the relays can be told, before any host loses its tunnel.
func (r *reset) readRelays(ctx context.Context) error {
	if !r.request.Unenroll || !r.UsesRelays() {
		return nil
	}
	if err := r.Relays.Read(ctx); !errors.Is(err, relay.ErrNoRelay) {
		return err
	}
	return nil
}

// unenroll has the relays forget the Nodes that were named, and those of the hosts that are reset or forgotten. That ends their tunnels.
func (r *reset) unenroll(ctx context.Context, hosts fleet.Hosts) error {
	names := hosts.Workers().Where(func(h *fleet.Host) bool {
		return h.Succeeded() || (h.Outcome.Result == playbook.Unreachable && !r.Relays.Box(h.Name).HasKey())
	}).Names()
	if !r.request.Unenroll || !r.Relays.Remove(append(names, r.request.Nodes...)...) {
		return nil
	}
	err := r.Relays.Sync(ctx)
	if errors.As(err, new(relay.PartialError)) {
		r.Cluster.Warn("%s", hint.Add(err, "once they answer, run: yurtfleet apply --group master"))
		return nil
	}
	return err
}
