package openyurt

import (
	"context"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/templates"
)

type hubValues struct {
	Image image `json:"image"`
}

// InstallHubChart installs the chart that holds the hubs' permissions and settings. It runs no pods.
func InstallHubChart() cluster.Step {
	return cluster.Step{
		Name:  "install-hub-chart",
		Retry: cluster.WebhookRetry(),
		Check: func(c *cluster.Cluster) playbook.Change {
			return playbook.ChangeIf(c.Spec.HasOpenYurt() && !c.Facts.HasHubRole, "the hubs' permissions")
		},
		Apply: func(ctx context.Context, c *cluster.Cluster) error {
			if err := c.Own(ctx, func(owned *cluster.Owned) { owned.HubChart = true }); err != nil {
				return err
			}
			return deployHubChart(ctx, c)
		},
	}
}

// deployHubChart gives nodes the ConfigMaps of the hubs' namespace, in place of the chart's right to all.
func deployHubChart(ctx context.Context, c *cluster.Cluster) error {
	if err := c.API().Apply(ctx, hubConfigMapsRole(c)); err != nil {
		return err
	}
	return c.InstallChart(ctx, c.Spec.Release().HubChart(), kube.Release{
		Namespace: c.Found.Manager.Namespace, Values: hubValues{Image: imageOf(c.Spec)}, EditClusterRoles: kube.DropConfigMapRules,
	})
}

func hubConfigMapsRole(c *cluster.Cluster) kube.Manifest {
	return kube.Manifest(templates.Render("cluster/hub-configmaps.yaml", c.Found.Manager.Namespace))
}

// ConfineHubs does the same for a chart of ours that still has that right. It edits the role alone, as an upgrade would reset the user's yurt-hub-cfg.
func ConfineHubs() cluster.Step {
	return cluster.Step{
		Name: "confine-hubs",
		Check: func(c *cluster.Cluster) playbook.Change {
			return playbook.ChangeIf(c.Facts.HubsReadAll, "no ConfigMaps outside %s but those of a node's own pods", c.Found.Manager.Namespace)
		},
		Apply: func(ctx context.Context, c *cluster.Cluster) error {
			if err := c.API().Apply(ctx, hubConfigMapsRole(c)); err != nil {
				return err
			}
			return c.API().EditClusterRole(ctx, cluster.HubRole, kube.DropConfigMapRules)
		},
	}
}
