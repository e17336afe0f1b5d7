package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/yurtfleet/yurtfleet/internal/kube"
)

// ErrRolledBack ends the error of a release that has failed, and was taken back.
var ErrRolledBack = errors.New("the release is back at what it was")

// Deploy installs or upgrades a release, and waits for it. One that fails is rolled back, and a first install is taken out again.
func (c *Cluster) Deploy(ctx context.Context, release kube.Release, wait bool) error {
	w, api := kube.Workload{Namespace: release.Namespace, Name: release.Name}, c.API()
	earlier, err := api.Revision(ctx, w)
	if err != nil {
		return err
	}
	if err = api.Deploy(ctx, release); err == nil && wait {
		err = c.AwaitRelease(ctx, w)
	}
	if err == nil || c.NoRollback {
		return err
	}
	if undoErr := c.rollBack(ctx, w, earlier, wait); undoErr != nil {
		return fmt.Errorf("%w\nits rollback failed too: %w", err, undoErr)
	}
	if earlier == 0 {
		return fmt.Errorf("%w\n%w: not installed", err, ErrRolledBack)
	}
	return fmt.Errorf("%w\n%w", err, ErrRolledBack)
}

func (c *Cluster) rollBack(ctx context.Context, w kube.Workload, revision int, wait bool) error {
	if revision == 0 {
		return c.API().RemoveRelease(w)
	}
	if err := c.API().RollBack(w, revision); err != nil || !wait || ctx.Err() != nil {
		return err
	}
	return c.AwaitRelease(ctx, w)
}

// AwaitRelease waits until its workloads have rolled out on the nodes that are online.
func (c *Cluster) AwaitRelease(ctx context.Context, w kube.Workload) error {
	deployed, err := c.API().Deployed(w)
	if err != nil {
		return err
	}
	return c.API().AwaitRollouts(ctx, deployed, c.ReadyTimeout)
}
