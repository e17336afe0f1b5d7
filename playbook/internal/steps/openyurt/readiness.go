package openyurt

import (
	"context"

	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
)

// DisableEndpointWebhooks switches off the webhooks that mark unready endpoints ready, in a yurt-manager that
// we installed with them, and corrects the endpoints that they have marked.
func DisableEndpointWebhooks() cluster.Step {
	return cluster.Step{
		Name: "heed-readiness",
		Check: func(c *cluster.Cluster) playbook.Change {
			if c.ReconfiguresManager() {
				return playbook.Change{Summary: "no traffic for unready pods on edge nodes", Restarts: []string{c.Found.Manager.Name}}
			}
			unfinished := c.KeepsServices() && c.Owned().OpenYurt != "" && !c.Owned().TrueEndpoints
			return playbook.ChangeIf(unfinished, "correct the endpoints of unready pods")
		},
		Apply: disableEndpointWebhooks,
	}
}

func disableEndpointWebhooks(ctx context.Context, c *cluster.Cluster) error {
	if c.ReconfiguresManager() {
		if err := c.Own(ctx, func(owned *cluster.Owned) { owned.TrueEndpoints = false }); err != nil {
			return err
		}
		if err := redeployManager(ctx, c); err != nil {
			return err
		}
	}
	if err := c.Within(ctx, "yurt-manager to withdraw its webhooks for endpoints", c.API().AwaitNoEndpointWebhooks); err != nil {
		return err
	}
	if err := c.API().RefreshEndpoints(ctx); err != nil {
		return err
	}
	return c.Own(ctx, func(owned *cluster.Owned) { owned.TrueEndpoints = true })
}
