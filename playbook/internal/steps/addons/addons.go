// Package addons has the steps that install the inventory's charts and manifests.
package addons

import (
	"context"
	"fmt"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
)

// Steps returns a step for each add-on whose PodNetwork is as given, in the inventory's order.
func Steps(c *cluster.Cluster, podNetwork bool) (steps []cluster.Step) {
	for i, addon := range c.Addons {
		if addon.PodNetwork == podNetwork {
			steps = append(steps, step(i, addon))
		}
	}
	return steps
}

func step(index int, addon cluster.Addon) cluster.Step {
	hasRelease := func(c *cluster.Cluster) bool { return index < len(c.Facts.HasAddon) && c.Facts.HasAddon[index] }
	return cluster.Step{
		Name: "addon " + addon.Name,
		Check: func(c *cluster.Cluster) playbook.Change {
			installed, isOurs := c.Facts.Addons[addon.Name]
			switch {
			case !addon.Enabled:
				return playbook.ChangeIf(isOurs, "uninstall it")
			case !hasRelease(c):
				return playbook.Change{Summary: strings.TrimSpace("install " + addon.Version)}
			}
			return playbook.ChangeIf(installed.Digest != addon.Digest, "%s", strings.TrimSpace("upgrade "+addon.Version))
		},
		Apply: func(ctx context.Context, c *cluster.Cluster) error {
			if !addon.Enabled {
				return uninstall(ctx, c, addon)
			}
			return deploy(ctx, c, addon)
		},
	}
}

func deploy(ctx context.Context, c *cluster.Cluster, addon cluster.Addon) error {
	installed, isOurs := c.Facts.Addons[addon.Name]
	if isOurs && installed.Namespace != addon.Namespace {
		return hint.Add(fmt.Errorf("it is installed in the namespace %s, and cannot move", installed.Namespace),
			"apply it with enabled: false first")
	}
	if addon.Pulled != nil {
		c.Warn("nodes will have to pull these, which are not named by a tag: %s", strings.Join(addon.Pulled, ", "))
	}
	attempt, hasWorked := cluster.InstalledAddon{Namespace: addon.Namespace}, installed.Digest != ""
	if hasWorked {
		attempt.Digest = "unknown" // what runs, should this fail
	}
	if err := c.RecordAddon(ctx, addon.Name, attempt); err != nil {
		return err
	}
	// A new network's pods may need nodes that wait for this step.
	if err := c.Deploy(ctx, addon.Release, addon.Wait && (!addon.PodNetwork || hasWorked)); err != nil {
		return err
	}
	return c.RecordAddon(ctx, addon.Name, cluster.InstalledAddon{Namespace: addon.Namespace, Digest: addon.Digest})
}

func uninstall(ctx context.Context, c *cluster.Cluster, addon cluster.Addon) error {
	addon.Namespace = c.Facts.Addons[addon.Name].Namespace
	if err := c.API().RemoveRelease(addon.Workload()); err != nil {
		return err
	}
	return c.RecordAddon(ctx, addon.Name, cluster.InstalledAddon{})
}
