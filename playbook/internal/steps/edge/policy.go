package edge

import (
	"context"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
)

// ConfineNodes installs the policy that denies a node any certificate but its own. A foreign cluster is skipped, as its hubs may ask for others.
func ConfineNodes() cluster.Step {
	return cluster.Step{
		Name: "confine-nodes",
		Check: func(c *cluster.Cluster) playbook.Change {
			return playbook.ChangeIf(c.KeepsEdge() && !c.Spec.Foreign && c.Facts.Edge.NodePolicy != kube.Current, "no certificate for another node")
		},
		Apply: func(ctx context.Context, c *cluster.Cluster) error {
			if err := c.Own(ctx, func(owned *cluster.Owned) { owned.Edge = true }); err != nil {
				return err
			}
			return c.API().Apply(ctx, cluster.NodePolicy())
		},
	}
}
