package kubeadm

import (
	"context"
	"fmt"

	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
)

// Drain moves the node's pods elsewhere, within their disruption budgets.
func Drain() node.Step {
	return node.Step{
		Name: "drain-node",
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(n.OwnsObject() && n.HasJoined(), "evict the pods")
		},
		Apply: func(ctx context.Context, n *node.Node) error {
			err := n.Cluster.Within(ctx, "the node's pods to be evicted", func(ctx context.Context) error { return n.Cluster.API().Drain(ctx, n.Name) })
			if err != nil {
				return fmt.Errorf("%w\nhint: a PodDisruptionBudget may forbid it; the node stays cordoned, and --no-drain resets it all the same", err)
			}
			return nil
		},
	}
}

// DeleteNode comes once the kubelet has stopped, so that nothing registers the Node again.
func DeleteNode() node.Step {
	return node.Step{
		Name:  "delete-node",
		Check: func(n *node.Node) playbook.Change { return playbook.ChangeIf(n.OwnsObject(), "delete the Node") },
		Apply: deleteOwnNode,
	}
}
