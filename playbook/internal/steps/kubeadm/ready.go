package kubeadm

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
)

// AwaitReady waits until the node is Ready and its network daemons run. With
// no CNI of ours, only the user can make that happen.
func AwaitReady(after *playbook.Gate) node.Step {
	return node.Step{
		Name:    "await-ready",
		After:   after,
		Passive: true,
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(n.Cluster.HasNetwork() && (n.Touched() || !kube.IsReady(n.Object())), "wait for the node")
		},
		Apply: awaitReady,
	}
}

func awaitReady(ctx context.Context, n *node.Node) error {
	api := n.Cluster.API()
	err := n.Cluster.Within(ctx, "the node and its network pods to be ready", func(ctx context.Context) error {
		for _, daemon := range n.Cluster.NetworkDaemons() {
			if err := api.AwaitDaemon(ctx, daemon, n.Name); err != nil {
				return err
			}
		}
		return api.Nodes.Await(ctx, n.Name, kube.IsReady)
	})
	if err == nil {
		return nil
	}
	pods := api.PodTroubleOn(ctx, n.Name, func(pod *corev1.Pod) bool { return pod.Spec.HostNetwork })
	return fmt.Errorf("%w\nthe Node says: %s%s%s", err, kube.NodeMessage(n.Object()), pods, n.UnitLog(ctx, node.KubeletUnit))
}

// AwaitDNS waits until the cluster can resolve its Services.
func AwaitDNS() cluster.Step {
	return cluster.Step{
		Name:    "await-dns",
		Passive: true,
		Check: func(c *cluster.Cluster) playbook.Change {
			return playbook.ChangeIf(c.Found.ID == "" && c.HasNetwork() && !c.Facts.DNSReady, "wait for CoreDNS")
		},
		Apply: func(ctx context.Context, c *cluster.Cluster) error { return c.AwaitDeployment(ctx, cluster.DNS()) },
	}
}
