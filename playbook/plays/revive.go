package plays

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/kubeadm"
)

// reviveCluster is findCluster after mending what may keep the API from answering: a change
// that a run left half done, and then a master's missing manifests or stopped units.
func (c *convergence) reviveCluster(ctx context.Context) error {
	if _, err := c.members(); err != nil { // they may be another cluster's
		return err
	}
	mended := c.mendMasters(ctx, kubeadm.Recover(nil))
	err := c.findCluster(ctx)
	if isStarting(err) && c.mendMasters(ctx, kubeadm.Revive()) {
		mended = true
	}
	return c.awaitCluster(ctx, mended, err)
}

// awaitCluster is given the error of findCluster, and tries again if masters have just been mended.
func (f *fleet) awaitCluster(ctx context.Context, mended bool, err error) error {
	for deadline := time.Now().Add(f.cluster.ReadyTimeout); mended && isStarting(err) && time.Now().Before(deadline); err = f.findCluster(ctx) {
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return err
}

// isStarting tells whether an API server that is down, or still starting, would give this error.
func isStarting(err error) bool { return kube.IsTransient(err) || apierrors.IsForbidden(err) }

// mendMasters runs a step that needs no API on the selected masters, and tells whether any needed it.
func (c *convergence) mendMasters(ctx context.Context, step node.Step) bool {
	needy := c.mastersInNeedOf(step)
	if len(needy) == 0 || c.settleWorkers() != nil { // a lock refuses the run later on
		return false
	}
	c.walkEach(ctx, needy, func(h *machine) playbook.Walker { return c.interimTrack(h, []node.Step{step}) })
	return true
}

func (c *convergence) mastersInNeedOf(step node.Step) []*machine {
	return where(c.hosts, func(h *machine) bool {
		if !isMember(h) || !h.selected || h.ended {
			return false
		}
		_, foreign := h.ForeignInstall()
		return !foreign && step.Check(h.Node).Summary != ""
	})
}

// planRevival is all that a plan can say while the API does not answer.
func (c *convergence) planRevival(ctx context.Context, cause error) error {
	steps := []node.Step{kubeadm.Recover(nil), kubeadm.Revive()}
	needy := slices.Concat(c.mastersInNeedOf(steps[0]), c.mastersInNeedOf(steps[1]))
	if !isStarting(cause) || len(needy) == 0 {
		return cause
	}
	for _, h := range needy {
		c.adopt(ctx, h, playbook.Plan(h.Node, steps))
	}
	return fmt.Errorf("%w\nhint: apply starts with the steps shown; the rest is known once the API answers", cause)
}
