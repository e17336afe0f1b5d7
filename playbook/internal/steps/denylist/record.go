package denylist

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
)

func unchanged(list cluster.Denylist) cluster.Denylist { return list }

// record edits the list as it is by now, and adds the run's revoked names. The caller holds the master lock.
func record(ctx context.Context, c *cluster.Cluster, edit func(cluster.Denylist) cluster.Denylist) error {
	if err := c.RefreshDenylist(ctx); err != nil {
		return err
	}
	list := edit(c.Denylist())
	for _, name := range list.Workers() {
		if object := c.API().Nodes.Get(name); object != nil && kube.IsMaster(object) {
			return fmt.Errorf("%s is a master, and the denylist is for workers", name)
		}
	}
	if c.RecordedDenylist().Format == 0 && len(list.Names()) == 0 {
		return nil
	}
	return c.RecordDenylist(ctx, list)
}

// registered names the listed workers that have a Node.
func registered(c *cluster.Cluster) []string {
	if c.API() == nil {
		return nil
	}
	return slices.DeleteFunc(c.Denylist().Workers(), func(name string) bool { return c.API().Nodes.Get(name) == nil })
}

// settle brings the record and the policy up to date, and deletes the listed workers' Nodes.
func settle(ctx context.Context, c *cluster.Cluster) error {
	if err := record(ctx, c, unchanged); err != nil {
		return err
	}
	for _, name := range registered(c) {
		if err := Expel(ctx, c, name); err != nil {
			return fmt.Errorf("delete the Node %s: %w", name, err)
		}
	}
	return nil
}

// Record is the cluster's part, which needs no master's host.
func Record() cluster.Step {
	return cluster.Step{
		Name: "record-denylist",
		Check: func(c *cluster.Cluster) playbook.Change {
			due := sets.New(c.Denylist().Revoked...).Delete(c.RecordedDenylist().Revoked...).Insert(registered(c)...)
			if len(due) > 0 {
				return playbook.Change{Summary: "keep out " + strings.Join(sets.List(due), ", ")}
			}
			return playbook.ChangeIf(c.Facts.StaleDenyPolicy, "its admission policy")
		},
		Apply: func(ctx context.Context, c *cluster.Cluster) error {
			return c.WithMasterLock(ctx, func() error { return settle(ctx, c) })
		},
	}
}

// heldName is the Secret that lists what a node held when it was removed. In a ConfigMap, other nodes could read that.
func heldName(node string) string { return "yurtfleet-held-" + node }

// Held lists the Secrets of the node's pods, and those that it had when it was removed, as NAMESPACE/NAME.
func Held(ctx context.Context, c *cluster.Cluster, name string) ([]string, error) {
	earlier, err := c.API().ReadSecret(ctx, heldName(name), "secrets")
	if err != nil {
		return nil, err
	}
	now, err := c.API().SecretsOn(ctx, name)
	return sets.List(sets.New(now...).Insert(strings.Fields(earlier)...)), err
}

// Expel notes which Secrets a node holds, and deletes it with its pods. That ends the pods' tokens.
func Expel(ctx context.Context, c *cluster.Cluster, name string) error {
	held, err := Held(ctx, c, name)
	if err == nil && len(held) > 0 {
		err = c.API().WriteSecret(ctx, heldName(name), "secrets", strings.Join(held, "\n"))
	}
	if err != nil {
		return fmt.Errorf("note its Secrets: %w", err)
	}
	return c.API().Nodes.Delete(ctx, name)
}
