package openyurt

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
)

// CreatePools makes the inventory's NodePools, without which no kubelet of
// theirs can register, and then opens the gate.
func CreatePools(ready *playbook.Gate) cluster.Step {
	return cluster.Step{
		Name:  "create-pools",
		Opens: ready,
		Retry: cluster.WebhookRetry(),
		Check: func(c *cluster.Cluster) playbook.Change {
			return playbook.Change{Summary: strings.Join(slices.Sorted(maps.Keys(missingPools(c))), ", ")}
		},
		Apply: func(ctx context.Context, c *cluster.Cluster) error {
			missing := missingPools(c)
			names := slices.Sorted(maps.Keys(missing))
			if err := c.Own(ctx, func(owned *cluster.Owned) { owned.Pools = append(owned.Pools, names...) }); err != nil {
				return err
			}
			return kube.Each(ctx, names, func(ctx context.Context, name string) error {
				if err := c.API().CreatePool(ctx, name, missing[name]); err != nil {
					return fmt.Errorf("create the pool %s: %w", name, err)
				}
				return nil
			})
		},
	}
}

func missingPools(c *cluster.Cluster) map[string]kube.PoolType {
	missing := map[string]kube.PoolType{}
	for _, host := range c.Inventory.Hosts {
		if c.Spec.HasOpenYurt() && !c.LeavesNodesToOperator() && host.Pool != "" && c.Facts.Pools[host.Pool] == "" {
			missing[host.Pool] = poolTypeOf(host.Role)
		}
	}
	return missing
}

func poolTypeOf(role inventory.Role) kube.PoolType {
	if role == inventory.Edge {
		return kube.EdgePool
	}
	return kube.CloudPool
}

// CheckPool waits at the gate, and refuses a host whose pool is of the other type, or whose conversion Job is running.
func CheckPool(after *playbook.Gate) node.Step {
	return node.Step{
		Name:    "check-pool",
		After:   after,
		Passive: true,
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(n.Cluster.Token() == nil && (needsPoolLabels(n) || n.IsConverting()), "pool %s", n.Host.Pool) // a token may not look
		},
		Apply: func(ctx context.Context, n *node.Node) error {
			if _, _, err := conversionJob(ctx, n); err != nil {
				return err
			}
			found, err := n.Cluster.API().Pool(ctx, n.Host.Pool)
			if err == nil && found != poolTypeOf(n.Host.Role) {
				return hint.Add(fmt.Errorf("the cluster's pool %s is of type %s, which cannot change", n.Host.Pool, found),
					"give this host a pool of another name")
			}
			return err
		},
	}
}
