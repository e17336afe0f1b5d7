package denylist

import (
	"context"
	"errors"
	"slices"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
)

// Deny lists a node that leaves without a reset of its host. The step takes along
// the other workers of the batch, so that the masters are written to once for them all.
func (m *Masters) Deny(isMaster bool, batch []string) playbook.Step[cluster.Absent] {
	return playbook.Step[cluster.Absent]{
		Name: "deny-node",
		Check: func(a cluster.Absent) playbook.Change {
			return playbook.ChangeIf(!a.RecordedDenylist().Has(a.Node) || m.stale, "refuse its keys")
		},
		Apply: func(ctx context.Context, a cluster.Absent) error {
			more := cluster.Denylist{Removed: append(slices.Clone(batch), a.Node)}
			if isMaster {
				more = cluster.Denylist{RemovedMasters: []string{a.Node}}
			}
			if m.Gaps != nil && !isMaster {
				a.Warn("a removed node cannot register again, but its key can still read from some API servers: %s", m.Gaps)
			}
			return m.change(ctx, func(list cluster.Denylist) cluster.Denylist { return list.With(more) })
		},
	}
}

// Allow takes a removed node's name off the list, for the host that is about to join under it. A failure puts it back, also if the host is lost.
func (m *Masters) Allow() node.Step {
	return node.Step{
		Name: "allow-node",
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(!n.HasJoined() && n.Cluster.Denylist().Has(n.Name), "take %s off the denylist, for every key of that name", n.Name)
		},
		Apply: func(ctx context.Context, n *node.Node) error {
			lift := func(list cluster.Denylist) cluster.Denylist {
				m.lifted[n.Name] = m.lifted[n.Name].With(list.Only(n.Name))
				return list.Without(n.Name)
			}
			if err := m.change(ctx, lift); err != nil {
				return err
			}
			if m.Gaps != nil && !n.Cluster.Spec.Foreign {
				n.Warn("some API servers may go on refusing it: %s", m.Gaps)
			}
			return CheckName(n) // another run may have revoked it since we looked
		},
		AlwaysUndo: true,
		Undo: func(ctx context.Context, n *node.Node) error {
			if err := m.change(ctx, func(list cluster.Denylist) cluster.Denylist { return list.With(m.lifted[n.Name]) }); err != nil {
				return err
			}
			return n.Cluster.API().Nodes.Delete(ctx, n.Name) // the earlier box may have registered meanwhile
		},
	}
}

// CheckName fails for a host whose name is on the list, unless this run can join it anew.
func CheckName(n *node.Node) error {
	c := n.Cluster
	switch list := c.Denylist(); {
	case !list.Has(n.Name):
		return nil
	case list.IsRevoked(n.Name):
		return hint.Add(errors.New("the name "+n.Name+" is revoked, for good"),
			"take the host out of the inventory; or reset it, and give it another name")
	case n.IsNode():
		return hint.Addf(errors.New("it was removed from the cluster, and stays out"),
			"to bring it back, run: yurtfleet reset --host %s, and then apply", n.Host)
	case !c.Spec.Foreign && !c.ReachesMasters() && slices.Contains(list.Removed, n.Name), c.Token() != nil:
		return hint.Add(errors.New("a node named "+n.Name+" was removed, and the masters refuse that name"),
			"give the host another name; or join it with an inventory that lists the masters")
	}
	return nil
}
