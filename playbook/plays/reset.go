package plays

import (
	"context"
	"errors"
	"slices"

	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/custom"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/host"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/kubeadm"
)

// ResetOptions say how far a reset may go.
type ResetOptions struct {
	// All allows an empty selection, and the last master to go while other nodes remain.
	All bool
	// NoDrain stops pods without evicting them first.
	NoDrain bool
	// WipeForeign also resets hosts of another cluster, those that kubeadm or yurtadm set up, and those with a damaged journal.
	WipeForeign bool
	// KeepArtifacts leaves the uploads on the hosts, for the next join.
	KeepArtifacts bool
	// ForgetUnreachable takes a host that does not answer out of the cluster.
	ForgetUnreachable bool
	// Nodes are taken out of the cluster too. The inventory must not list them.
	Nodes []string
	// Preview, if set, is shown what the reset would destroy, just before Confirm.
	Preview func(ResetPreview)
	// Confirm, if set, is shown the hosts before the first change, and stops the reset by returning an error.
	Confirm func(hosts []string) error
}

// Reset takes the selected hosts out of the cluster, and undoes what yurtfleet
// did to them. It only goes forward: if it fails, run it again.
func Reset(ctx context.Context, options Options, how ResetOptions) (Summary, error) {
	selects := how.All || len(options.Selection.Groups)+len(options.Selection.Hosts) > 0
	if !selects && len(how.Nodes) == 0 {
		return Summary{}, UsageError{errors.New("reset needs to be told which hosts\nhint: use --group, --host, --node or --all")}
	}
	var unlisted []HostSummary
	summary, err := run(options, func(f *fleet) error {
		f.selectOnly(func(*machine) bool { return selects })
		r := reset{fleet: f, ResetOptions: how}
		_ = f.openArtifacts() // few resets need one, and the step that does will say so
		if err := r.lookAround(ctx); err != nil {
			return err
		}
		// Masters that are gone come first: etcd can spare a live one only once it has stopped counting on them.
		unlisted = r.forgetUnlisted(ctx)
		workers, masters := where(f.selected(), isWorker), where(f.selected(), isMaster)
		r.walk(ctx, where(masters, func(h *machine) bool { return how.ForgetUnreachable && !answers(h) }))
		r.walk(ctx, workers)
		if left := where(workers, func(h *machine) bool { return !h.isDone() }); r.teardown && !how.All && len(left) > 0 {
			return lastMasterError(names(left))
		}
		if r.teardown && len(masters) > 1 && f.admit() == nil { // once one is gone, the others may have no quorum to come back to
			f.walkEach(ctx, where(f.going(), answers), func(h *machine) playbook.Walker {
				track := f.interimTrack(h, node.When(r.takes, r.farewellSteps(h)...))
				track.ForwardOnly = true
				return track
			})
		}
		for _, master := range where(masters, func(h *machine) bool { return !h.ended }) {
			r.walk(ctx, []*machine{master})
		}
		if !r.teardown && f.cluster.Spec.Endpoint == "" && slices.ContainsFunc(masters, func(h *machine) bool { return h.summary.Result == playbook.Changed }) {
			f.warn(f.cluster, "the other hosts still list the masters that have left: take those out of the inventory, and run apply")
		}
		return nil
	})
	summary.Hosts = append(summary.Hosts, unlisted...)
	return summary, err
}

type reset struct {
	*fleet
	ResetOptions
	// teardown is true when no master stays, so that there is no cluster to spare.
	teardown bool
	staying  []*machine
	// peer is a master that stays, if one does.
	peer *kubeadm.Peer
}

// farewellSteps lead up to the point of no return.
func (r *reset) farewellSteps(h *machine) []node.Step {
	steps := []node.Step{host.CheckOwner(r.WipeForeign)}
	if h.IsMaster() && r.peer != nil {
		steps = append(steps, kubeadm.CheckQuorum(*r.peer))
	}
	steps = append(steps, custom.BeforeReset(h.Host)...)
	if !r.teardown && !r.NoDrain {
		steps = append(steps, kubeadm.Drain())
	}
	return append(steps, host.BeginReset())
}

func (r *reset) steps(h *machine) []node.Step {
	leaving := leavingSteps(h, r.peer, r.ResetOptions)
	if r.teardown && h.IsMaster() { // the API goes with it
		leaving = slices.DeleteFunc(leaving, func(step node.Step) bool { return step.Name == kubeadm.DeleteNode().Name })
	}
	return slices.Concat(node.When(r.spares, sparingSteps()...), node.When(r.takes, append(r.farewellSteps(h), leaving...)...))
}

// spares tells whether the host stays a node, as it was not we who joined it.
func (r *reset) spares(n *node.Node) bool {
	return n.IsExpected() && n.Facts.Journal.Damage == "" && !n.IsAdopted() && !n.Facts.Resetting && !r.WipeForeign
}

func (r *reset) takes(n *node.Node) bool { return !r.spares(n) }

// sparingSteps undo what we did to such a host.
func sparingSteps() []node.Step {
	note := node.Step{
		Name: "spare-node", Passive: true,
		Check: func(*node.Node) playbook.Change { return playbook.Change{Summary: "something else has joined it"} },
		Apply: func(_ context.Context, n *node.Node) error {
			n.Warn("it stays a node, as yurtfleet did not join it; adopt it first, or add --wipe-foreign")
			return nil
		},
	}
	hasOurWork := func(n *node.Node) bool { return n.Facts.HasState && (n.HasOurHub() || !n.HasForeignHub()) }
	return slices.Concat([]node.Step{note, kubeadm.Recover(nil)}, node.When(hasOurWork, revertSteps()...))
}

// leavingSteps follow a reset's point of no return. Apply takes them too, on a host whose reset was cut short.
func leavingSteps(h *machine, peer *kubeadm.Peer, how ResetOptions) []node.Step {
	var steps []node.Step
	if h.IsMaster() && peer != nil {
		steps = append(steps, kubeadm.LeaveEtcd(*peer))
	}
	steps = slices.Concat(steps, []node.Step{host.Restore(how.KeepArtifacts), host.WipeForeign(how.WipeForeign), kubeadm.DeleteNode()}, custom.AfterReset(h.Host), []node.Step{host.Forget(how.KeepArtifacts)})
	for i := range steps {
		steps[i].ForwardOnly = true
	}
	return steps
}

func (r *reset) walk(ctx context.Context, hosts []*machine) {
	r.roll(ctx, where(hosts, func(h *machine) bool { return !h.ended }), func(h *machine) playbook.Walker {
		track := r.track(h, r.steps(h))
		track.ForwardOnly = !answers(h) || r.takes(h.Node) // a kubelet that fails without its hub gets it back
		return track
	})
	r.forgetUnreachable(ctx, hosts)
}
