package openyurt

import (
	"context"
	"fmt"
	"strings"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/overlay"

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
func redeployManager(ctx context.Context, c *cluster.Cluster) error {
	replicas := min(managerReplicas(c), max(c.Facts.ManagerReplicas, 1)) // new masters join later
	values, err := withValuesByHand(c, managerValues(c, replicas))
	if err != nil {
		return err
	}
	release, chart := managerRelease(c, values), c.Spec.Release().ManagerChart()
	release.Name, release.WebhookAnnotation = chart.Name, webhookTemplate
	if release.Chart, err = c.Chart(ctx, chart); err != nil {
		return err
	}
	definitions, err := c.API().NewDefinitions(ctx, release.Chart)
	if err != nil {
		return err
	}
	if err := c.Own(ctx, func(owned *cluster.Owned) {
		owned.Definitions, owned.ManagerChanging = append(owned.Definitions, definitions...), true
	}); err != nil {
		return err
	}
	if err := c.Deploy(ctx, release, true); err != nil {
		return fmt.Errorf("upgrade the chart %s: %w", chart.Name, err)
	}
	return c.Own(ctx, func(owned *cluster.Owned) { recordValues(c, owned) })
}

// withValuesByHand adds the values that the release has from neither us nor the inventory.
func withValuesByHand(c *cluster.Cluster, ours inventory.Overlay) (inventory.Overlay, error) {
	owned := c.Owned()
	if owned.ManagerChanging { // then those of an inventory that has failed could pass for such
		return ours, nil
	}
	deployed, err := c.API().Deployed(c.Found.Manager)
	if err != nil {
		return nil, fmt.Errorf("read yurt-manager's release: %w", err)
	}
	byHand := overlay.Without(overlay.Without(deployed.Values, owned.ManagerValues), ours)
	if forSize := cluster.SizedManagerValues(owned.ManagerLarge, nil); overlay.JSON(overlay.Merge(byHand, forSize)) == overlay.JSON(byHand) {
		byHand = overlay.Without(byHand, forSize) // nobody has changed them
	}
	if len(overlay.Fields(byHand)) == 0 {
		return ours, nil
	}
	c.Warn("yurt-manager keeps the values that it was given by hand: %s; put them under cluster.yurtManager.values", strings.Join(overlay.Fields(byHand), ", "))
	return overlay.Merge(byHand, ours), nil
}

func upgradeManager(ctx context.Context, c *cluster.Cluster) error {
	if err := redeployManager(ctx, c); err != nil || !c.UpgradesManager() {
		return err
	}
	if c.Owned().HubChart {
		if err := cluster.WebhookRetry().Do(ctx, func(ctx context.Context) error { return deployHubChart(ctx, c) }); err != nil {
			return err
		}
	}
	return c.Own(ctx, func(owned *cluster.Owned) { owned.OpenYurt = c.Spec.OpenYurt })
}
