// Package addons has the steps that install the inventory's charts and manifests.
package addons

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/overlay"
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

func factsOf(c *cluster.Cluster, index int) cluster.AddonFacts {
	if index >= len(c.Facts.Listed) { // the cluster is new
		return cluster.AddonFacts{}
	}
	return c.Facts.Listed[index]
}

func step(index int, addon cluster.Addon) cluster.Step {
	return cluster.Step{
		Name:  "addon " + addon.Name,
		Retry: cluster.WebhookRetry(), // it may need that of the add-on before it
		Check: func(c *cluster.Cluster) playbook.Change { return check(c, index) },
		Apply: func(ctx context.Context, c *cluster.Cluster) error {
			if !addon.Enabled {
				return note(c, addon, playbook.Changed, uninstall(ctx, c, addon))
			}
			return note(c, addon, playbook.Changed, deploy(ctx, c, addon, factsOf(c, index)))
		},
	}
}

func check(c *cluster.Cluster, index int) playbook.Change {
	addon, facts := c.Addons[index], factsOf(c, index)
	installed, isOurs := c.Facts.Addons[addon.Name]
	switch {
	case !addon.Enabled:
		return playbook.ChangeIf(isOurs, "uninstall it")
	case !facts.HasRelease:
		return playbook.Change{Summary: strings.TrimSpace("install " + addon.Version)}
	case installed.Digest != addon.Digest:
		return playbook.Change{Summary: strings.TrimSpace("upgrade " + addon.Version)}
	}
	return playbook.Change{Summary: strings.Join(facts.Drift, ", ")}
}

// Awaits returns a step for each add-on, which waits for its pods if it needs no change and does not run as it should.
func Awaits(c *cluster.Cluster) (steps []cluster.Step) {
	for i, addon := range c.Addons {
		steps = append(steps, cluster.Step{
			Name:    "await addon " + addon.Name,
			Passive: true,
			Check: func(c *cluster.Cluster) playbook.Change {
				return playbook.ChangeIf(len(factsOf(c, i).Troubles) > 0 && check(c, i).Summary == "", "wait for its pods")
			},
			Apply: func(ctx context.Context, c *cluster.Cluster) error {
				if !addon.Wait {
					c.Warn("the add-on %s does not run as it should, and is not waited for: %s", addon.Name, kube.Describe(factsOf(c, i).Troubles))
					return nil
				}
				return note(c, addon, cmp.Or(c.AddonOutcomes[addon.Name].Result, playbook.OK), c.AwaitRelease(ctx, addon.Workload()))
			},
		})
	}
	return steps
}

// note records how a step went for the summary, and returns its error.
func note(c *cluster.Cluster, addon cluster.Addon, result playbook.Result, err error) error {
	if errors.Is(err, cluster.ErrRolledBack) {
		result = playbook.RolledBack
	} else if err != nil {
		result = playbook.Failed
	}
	c.AddonOutcomes[addon.Name] = playbook.Outcome{Result: result, Err: err}
	return err
}

// OutcomeOf says how a listed add-on has fared in a run that is over. It is ok only if it was seen to run, and has no Result if the run has not looked.
func OutcomeOf(c *cluster.Cluster, index int) playbook.Outcome {
	addon := c.Addons[index]
	switch outcome, worked := c.AddonOutcomes[addon.Name]; {
	case worked:
		return outcome
	case !addon.Enabled:
		return playbook.Outcome{}
	case c.Facts.Listed == nil || check(c, index).Summary != "" || len(factsOf(c, index).Troubles) > 0:
		return playbook.Outcome{Result: playbook.Skipped}
	case !c.WatchesAddons:
		return playbook.Outcome{}
	}
	return playbook.Outcome{Result: playbook.OK}
}

func deploy(ctx context.Context, c *cluster.Cluster, addon cluster.Addon, facts cluster.AddonFacts) error {
	installed, isOurs := c.Facts.Addons[addon.Name]
	if isOurs && installed.Namespace != addon.Namespace {
		return hint.Add(fmt.Errorf("it is installed in the namespace %s, and cannot move", installed.Namespace),
			"apply it with enabled: false first")
	}
	if facts.HasRelease && !isOurs {
		if err := refuseToLoseValues(c, addon); err != nil {
			return err
		}
	}
	if addon.Pulled != nil {
		c.Warn("nodes will have to pull these, which are not named by a tag: %s", strings.Join(addon.Pulled, ", "))
	}
	attempt, hasWorked := cluster.InstalledAddon{Namespace: addon.Namespace}, installed.Digest != ""
	if hasWorked {
		attempt.Digest = cluster.UnknownDigest // what runs, should this be cut short
	}
	if err := c.RecordAddon(ctx, addon.Name, attempt); err != nil {
		return err
	}
	// A new network's pods may need nodes that wait for this step.
	switch err := c.Deploy(ctx, addon.Release, addon.Wait && (!addon.PodNetwork || hasWorked)); {
	case errors.Is(err, cluster.ErrRolledBack) && ctx.Err() == nil:
		return errors.Join(err, c.RecordAddon(ctx, addon.Name, installed))
	case err != nil:
		return err
	}
	return c.RecordAddon(ctx, addon.Name, cluster.InstalledAddon{Namespace: addon.Namespace, Digest: addon.Digest})
}

// refuseToLoseValues comes before the takeover of someone else's release, which then has only the inventory's values.
func refuseToLoseValues(c *cluster.Cluster, addon cluster.Addon) error {
	deployed, err := c.API().Deployed(addon.Workload())
	if lost := overlay.Fields(overlay.Without(deployed.Values, addon.Values)); len(lost) > 0 {
		return hint.Add(fmt.Errorf("its release is someone else's, and has values that the inventory lacks: %s", strings.Join(lost, ", ")),
			"give those under values, as helm get values shows them; or drop them with helm upgrade --reset-values")
	}
	return err
}

func uninstall(ctx context.Context, c *cluster.Cluster, addon cluster.Addon) error {
	addon.Namespace = c.Facts.Addons[addon.Name].Namespace
	if err := c.API().RemoveRelease(addon.Workload()); err != nil {
		return err
	}
	return c.RecordAddon(ctx, addon.Name, cluster.InstalledAddon{})
}
