package openyurt

import (
	"context"
	"fmt"

	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
)

// webhookTemplate is where yurt-manager keeps the list that it restores its webhook configurations from.
const webhookTemplate = "yurt-manager-template"

// UpgradeManager upgrades the CRDs and both charts, or gives yurt-manager's other values. The CA stays, as the chart has no data for its Secret.
func UpgradeManager() cluster.Step {
	return cluster.Step{
		Name: "upgrade-yurt-manager",
		Check: func(c *cluster.Cluster) playbook.Change {
			change := playbook.ChangeIf(c.UpgradesManager(), "OpenYurt %s to %s", c.Owned().OpenYurt, c.Spec.OpenYurt)
			if !c.UpgradesManager() {
				change = playbook.ChangeIf(c.ChangesManagerValues(), "its chart's values")
			}
			change.Restarts, change.Diffs = []string{c.Found.Manager.Name}, valuesDiff(c)
			return change
		},
		Apply: upgradeManager,
	}
}

// redeployManager upgrades yurt-manager's release to the Spec's chart and today's values, and waits for its pods.
func redeployManager(ctx context.Context, c *cluster.Cluster) (err error) {
	replicas := min(managerReplicas(c), max(c.Facts.ManagerReplicas, 1)) // new masters join later
	release, chart := managerRelease(c, replicas), c.Spec.Release().ManagerChart()
	release.Name, release.WebhookAnnotation = chart.Name, webhookTemplate
	if release.Chart, err = c.Chart(ctx, chart); err != nil {
		return err
	}
	definitions, err := c.API().NewDefinitions(ctx, release.Chart)
	if err != nil {
		return err
	}
	values := c.ManagerValues
	if err := c.Own(ctx, func(owned *cluster.Owned) {
		owned.Definitions, owned.ManagerChanging = append(owned.Definitions, definitions...), true
	}); err != nil {
		return err
	}
	if err := c.Deploy(ctx, release, true); err != nil {
		return fmt.Errorf("upgrade the chart %s: %w", chart.Name, err)
	}
	return c.Own(ctx, func(owned *cluster.Owned) { owned.ManagerValues, owned.ManagerChanging = values, false })
}

func upgradeManager(ctx context.Context, c *cluster.Cluster) error {
	if err := redeployManager(ctx, c); err != nil || !c.UpgradesManager() {
		return err
	}
	if c.Owned().HubChart {
		if err := cluster.WebhookRetry().Do(ctx, func(ctx context.Context) error {
			return c.InstallChart(ctx, c.Spec.Release().HubChart(), hubRelease(c))
		}); err != nil {
			return err
		}
	}
	return c.Own(ctx, func(owned *cluster.Owned) { owned.OpenYurt = c.Spec.OpenYurt })
}
