package openyurt

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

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
		Retry: webhookRetry(),
		Check: func(c *cluster.Cluster) playbook.Change {
			return playbook.Change{Summary: strings.Join(slices.Sorted(maps.Keys(missingPools(c))), ", ")}
		},
		Apply: func(ctx context.Context, c *cluster.Cluster) error {
			for name, poolType := range missingPools(c) {
				if existing, taken := c.Facts.Pools[name]; taken {
					return fmt.Errorf("the pool %s is of type %s, which cannot change to %s\nhint: give these hosts a pool of another name", name, existing, poolType)
				}
				if err := c.API().CreatePool(ctx, name, poolType); err != nil {
					return fmt.Errorf("create the pool %s: %w", name, err)
				}
			}
			return nil
		},
	}
}

func missingPools(c *cluster.Cluster) map[string]kube.PoolType {
	missing := map[string]kube.PoolType{}
	for _, host := range c.Inventory.Hosts {
		poolType := kube.CloudPool
		if host.Role == inventory.Edge {
			poolType = kube.EdgePool
		}
		if c.Spec.HasOpenYurt() && host.Pool != "" && c.Facts.Pools[host.Pool] != poolType {
			missing[host.Pool] = poolType
		}
	}
	return missing
}

// MoveToPool follows a change of the host's pool. OpenYurt's webhook refuses a
// new value for the pool label, and anyone but the node a change to the edge
// label; so both go, and both come back, each time in one write as the node.
func MoveToPool() node.Step {
	return node.Step{
		Name: "move-to-pool",
		Check: func(n *node.Node) playbook.Change {
			object := n.Object()
			placed := object == nil || n.OpenYurtLabels().AsSelector().Matches(labels.Set(object.Labels))
			return playbook.ChangeIf(n.NeedsHub() && !placed, "pool %s", n.Host.Pool)
		},
		Apply: func(ctx context.Context, n *node.Node) error {
			without, with := map[string]*string{}, map[string]*string{}
			for key, value := range n.OpenYurtLabels() {
				without[key], with[key] = nil, &value
			}
			nodes := n.Cluster.API().Nodes
			if err := nodes.LabelAsNode(ctx, n.Name, without); err != nil {
				return err
			}
			return nodes.LabelAsNode(ctx, n.Name, with)
		},
	}
}
