package plays

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/host"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/kubeadm"
)

// ResetOptions say how far a reset may go.
type ResetOptions struct {
	// All allows an empty selection, and the last master to go while other nodes remain.
	All bool
	// NoDrain stops pods without evicting them first.
	NoDrain bool
	// WipeForeign also resets hosts that yurtfleet joined to another cluster.
	WipeForeign bool
	// Confirm, if set, is shown the hosts before the first change, and stops the reset by returning an error.
	Confirm func(hosts []string) error
}

// Reset takes the selected hosts out of the cluster, and undoes what yurtfleet
// did to them. It only goes forward: if it fails, run it again.
func Reset(ctx context.Context, options Options, how ResetOptions) (Summary, error) {
	if !how.All && len(options.Selection.Groups)+len(options.Selection.Hosts) == 0 {
		return Summary{}, UsageError{errors.New("reset needs to be told which hosts\nhint: use --group, --host or --all")}
	}
	return run(options, func(f *fleet) error {
		if err := f.surveyMasters(ctx); err != nil {
			return err
		}
		r := reset{fleet: f, ResetOptions: how}
		if err := r.decide(ctx); err != nil {
			return err
		}
		if how.Confirm != nil {
			if err := how.Confirm(names(f.selected())); err != nil {
				return UsageError{err}
			}
		}
		workers, masters := where(f.selected(), isWorker), where(f.selected(), isMaster)
		r.walk(ctx, workers)
		if left := where(workers, func(h *machine) bool { return !h.isDone() }); r.teardown && !how.All && len(left) > 0 {
			return lastMasterError(names(left))
		}
		for _, master := range masters {
			r.walk(ctx, []*machine{master})
		}
		return nil
	})
}

type reset struct {
	*fleet
	ResetOptions
	// teardown is true when no master stays, so that there is no cluster to spare.
	teardown bool
	staying  []*machine
}

func (r *reset) steps(h *machine) []node.Step {
	var steps []node.Step
	add := func(when bool, step func() node.Step) {
		if when {
			steps = append(steps, step())
		}
	}
	add(!r.WipeForeign, host.RefuseForeign)
	add(!r.teardown && !r.NoDrain, kubeadm.Drain)
	add(!r.teardown && h.IsMaster() && len(r.staying) > 0, func() node.Step { return kubeadm.LeaveEtcd(peerAt(r.staying[0])) })
	add(true, host.Restore)
	add(!r.teardown || !h.IsMaster(), kubeadm.DeleteNode)
	return steps
}

func (r *reset) walk(ctx context.Context, hosts []*machine) {
	var tracks []playbook.Walker
	for _, h := range hosts {
		track := h.track(r.steps(h))
		track.ForwardOnly = true
		tracks = append(tracks, track)
	}
	r.engine().Run(ctx, tracks...)
}

// decide finds out whether a cluster stays, and connects to it unless the whole of it is to go.
func (r *reset) decide(ctx context.Context) error {
	members, err := r.members()
	r.staying = where(members, func(h *machine) bool { return !h.selected })
	leaving := where(members, isSelected)
	unknown := where(r.masters(), func(h *machine) bool { return !h.selected && !answers(h) })
	everyMaster := len(r.masters()) > 0 && len(r.staying)+len(unknown) == 0
	switch {
	case errors.Is(err, errMixedClusters) && !r.WipeForeign:
		return err
	case r.All && everyMaster: // must work with a broken API, and with masters that do not answer
		r.teardown = true
		if len(members) > 0 {
			r.cluster.FoundID = clusterOf(members[0])
		}
		return nil
	case err != nil:
		return err
	case len(leaving) > 0 && len(r.staying) == 0 && len(unknown) > 0:
		return fmt.Errorf("%s cannot leave the cluster while no other master answers", leaving[0])
	case len(leaving) > 0 && len(r.staying) == 0:
		r.teardown = true
		if err := r.connect(ctx, leaving); err != nil {
			return fmt.Errorf("%w\nhint: --all takes the cluster apart without asking it", err)
		}
		return r.refuseToStrandNodes(ctx)
	}
	if err := r.connect(ctx, r.staying); !errors.Is(err, errNoCluster) {
		return err
	}
	return nil
}

func (r *reset) refuseToStrandNodes(ctx context.Context) error {
	if err := r.survey(ctx, where(r.selected(), func(h *machine) bool { return !h.surveyed })); err != nil {
		return err
	}
	going := names(where(r.selected(), answers))
	var left []string
	for _, object := range r.cluster.Nodes() {
		if !slices.Contains(going, object.Name) {
			left = append(left, object.Name)
		}
	}
	if left != nil {
		return UsageError{lastMasterError(left)}
	}
	return nil
}

func lastMasterError(left []string) error {
	return fmt.Errorf("resetting the last master would strand %s\nhint: reset them first, or add --all", strings.Join(left, ", "))
}
