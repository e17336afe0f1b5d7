package edge

import (
	"context"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
)

// ConfineNodes installs the policies that deny a node any certificate but its own, and any pool but the one that it was put in.
func ConfineNodes() cluster.Step {
	return cluster.Step{
		Name: "confine-nodes",
		Check: func(c *cluster.Cluster) playbook.Change {
			return playbook.ChangeIf(c.KeepsNodePolicy() && c.Facts.Edge.NodePolicy != kube.Current, "no certificate for another node, and no other pool")
		},
		Apply: func(ctx context.Context, c *cluster.Cluster) error {
			if err := c.Own(ctx, func(owned *cluster.Owned) { owned.Edge = true }); err != nil {
				return err
			}
			return c.API().Apply(ctx, cluster.NodePolicy())
		},
	}
}
