package plays

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/decide"
	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet"
	"github.com/yurtfleet/yurtfleet/playbook/internal/relay"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/denylist"
)

// RevokeOptions say which nodes are stolen.
type RevokeOptions struct {
	Nodes []string
	// Confirm, if set, is asked before the first change, and stops the run by returning an error.
	Confirm func() error
}

// Revoke shuts workers out for good, ends their open watches, and lists the Secrets that they held. It never contacts them.
// The summary has the masters, and then these nodes. It fails until every master enforces it.
func Revoke(ctx context.Context, options Options, how RevokeOptions) (Summary, error) {
	if len(how.Nodes) == 0 {
		return Summary{}, UsageError{errors.New("revoke needs a node's name")}
	}
	options.Selection = inventory.Selection{}
	s := &revocation{RevokeOptions: how}
	summary, err := play(ctx, options, func(r *run) []stage {
		s.run = r
		r.selectOnly((*fleet.Host).IsMaster)
		return []stage{r.gather.Masters, s.findCluster, s.check, s.hangUp, r.gather.Locks, s.listSecrets, s.shutOut}
	})
	summary.Hosts = append(summary.Hosts, s.revoked...)
	return summary, err
}

type revocation struct {
	*run
	RevokeOptions
	revoked []HostSummary
	// apiErr is why the cluster was not found, and relayErr why some relay still lets the nodes in.
	apiErr, relayErr error
	hasRelays        bool
}

// findCluster goes on without the API if there are relays, which need none.
func (s *revocation) findCluster(ctx context.Context) error {
	s.apiErr = s.gather.FindCluster(ctx)
	if !s.Hosts.Masters().Answered().Any(hasRelay) || errors.As(s.apiErr, new(fleet.Refusal)) {
		return s.apiErr
	}
	if err := s.Relays.Read(ctx); !errors.Is(err, relay.ErrNoRelay) {
		s.hasRelays, s.relayErr = true, err // which must not keep the cluster from refusing the nodes
		return nil
	}
	return s.apiErr
}

// hangUp ends the nodes' tunnels, and has the relays refuse their keys.
func (s *revocation) hangUp(ctx context.Context) error {
	if s.hasRelays && s.relayErr == nil {
		s.Relays.Revoke(s.Cluster.Revoked...)
		s.relayErr = s.Relays.Sync(ctx)
	}
	if s.apiErr != nil && s.relayErr == nil {
		return fmt.Errorf("the relays refuse it now, but the cluster does not: %w", s.apiErr)
	} else if s.apiErr != nil {
		return errors.Join(s.relayErr, s.apiErr)
	}
	return nil
}

func (s *revocation) check(context.Context) error {
	s.Nodes = slices.Compact(slices.Sorted(strings.FieldsSeq(strings.ToLower(strings.Join(s.Nodes, " ")))))
	if err := decide.Revocable(s.state(), s.Nodes); err != nil {
		return err
	}
	s.Cluster.Revoked = slices.Concat(s.Cluster.Revoked, s.Nodes)
	if s.Confirm == nil {
		return nil
	}
	return fleet.Refuse(s.Confirm())
}

// listSecrets comes first, so that the list is shown however the rest goes.
func (s *revocation) listSecrets(ctx context.Context) error {
	for _, name := range s.Nodes {
		summary := s.summaryOfNode(name)
		held, err := denylist.Held(ctx, s.Cluster, name)
		if err != nil {
			return fmt.Errorf("list the Secrets of %s: %w", name, err)
		}
		summary.Secrets, summary.Result = held, playbook.Changed
		if s.Cluster.RecordedDenylist().IsRevoked(name) {
			summary.Result = playbook.OK
		}
		s.revoked = append(s.revoked, summary)
	}
	return nil
}

func (s *revocation) shutOut(ctx context.Context) error {
	err := inOrder(ctx, s.execute.ObserveCluster, s.decideAndRun(decide.Revocation))
	for _, h := range s.Hosts.Masters().Late() {
		h.End(playbook.Outcome{Result: playbook.Unreachable, Step: playbook.ObserveStep, Err: errors.New("it did not answer in time")})
	}
	if gaps := decide.Enforcers(s.state()).Gaps; err == nil && gaps != nil {
		err = fmt.Errorf("it cannot register again, but its key can still read from some API servers:\n%w", gaps)
	}
	err = errors.Join(err, s.relayErr)
	for i, summary := range s.revoked {
		if err != nil || len(s.Hosts.Masters().Unsuccessful()) > 0 {
			s.revoked[i].Outcome = fleet.OutcomeOf("revoke", hint.Add(errors.New("not every master refuses it yet"), "mend that, and run this again"))
		}
		s.adviseOn(summary.Name)
	}
	return err
}

// adviseOn says what is left for the user to do.
func (s *revocation) adviseOn(name string) {
	host := inventory.Host{Name: name}
	if given := givenSecrets(s.Inventory, name); given != nil {
		s.emit(playbook.Warn(host, "replace what the inventory gave it too: %s", strings.Join(given, ", ")))
	}
	if !slices.Contains(s.Inventory.Cluster.Revoked, name) {
		s.emit(playbook.Warn(host, "take it out of the inventory's hosts, and list it under cluster.revoked, so that no older backup brings it back"))
	}
}

// givenSecrets names the inventory's secrets that reach a host.
func givenSecrets(inv *inventory.Inventory, name string) (given []string) {
	for _, registry := range inv.Cluster.Registries {
		if registry.Password != "" {
			given = append(given, "the login of "+registry.Host)
		}
	}
	if strings.Contains(string(inv.Cluster.Proxy.HTTP+inv.Cluster.Proxy.HTTPS), "@") {
		given = append(given, "the proxy's login")
	}
	for _, host := range inv.Hosts {
		if host.Name != name {
			continue
		}
		if host.SSH.Password+host.SSH.SudoPassword != "" {
			given = append(given, "its passwords for SSH and sudo")
		}
		for _, file := range host.Files {
			if file.FromSecret {
				given = append(given, file.Path)
			}
		}
	}
	return given
}
