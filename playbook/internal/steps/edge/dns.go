// Package edge has the steps that make a site work without the cloud, and keep a stolen node to itself.
package edge

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
)

// dnsTimeout is how long to wait for a node's DNS pod. It is short, since the node still has the cluster's DNS.
const dnsTimeout = time.Minute

// InstallDNS gives each edge node a CoreDNS of its own, or takes that away.
func InstallDNS() cluster.Step {
	return cluster.Step{
		Name: "install-edge-dns",
		Check: func(c *cluster.Cluster) playbook.Change {
			if c.Spec.NoEdgeDNS {
				return playbook.ChangeIf(c.Facts.Edge.DNS != kube.Absent, "remove it")
			}
			return playbook.ChangeIf(c.KeepsEdge() && c.Facts.Edge.DNS != kube.Current, "a CoreDNS on each edge node")
		},
		Apply: func(ctx context.Context, c *cluster.Cluster) error {
			manifest, err := c.WantedEdgeDNS(ctx)
			if err != nil {
				return err
			}
			if c.Spec.NoEdgeDNS {
				return c.API().Remove(ctx, manifest)
			}
			if err := c.Own(ctx, func(owned *cluster.Owned) { owned.Edge = true }); err != nil {
				return err
			}
			return c.API().Apply(ctx, manifest)
		},
	}
}

// UpgradeDNS replaces the outdated DNS pod on each node that is online, and has the image by now. A confined run gives only its own nodes.
func UpgradeDNS(only sets.Set[string]) cluster.Step {
	due := func(c *cluster.Cluster) []string {
		return slices.DeleteFunc(slices.Clone(c.Facts.Edge.DNSDaemon.Outdated), func(name string) bool { return (only != nil && !only.Has(name)) || !c.IsUpToDate(name) })
	}
	return cluster.Step{
		Name: "upgrade-edge-dns",
		Check: func(c *cluster.Cluster) playbook.Change {
			willBeDue := only == nil && c.Facts.Edge.DNS == kube.Outdated && !c.Spec.NoEdgeDNS // as a plan sees it
			return playbook.ChangeIf(len(due(c)) > 0 || willBeDue, "CoreDNS %s", c.Spec.CoreDNSTag)
		},
		Apply: func(ctx context.Context, c *cluster.Cluster) error {
			return c.API().RestartDaemon(ctx, cluster.EdgeDNS(), sets.New(due(c)...).Has)
		},
	}
}

// PlaceCoreDNS keeps the cluster's CoreDNS off the edge nodes, where the cloud's pods could not reach it. An upgrade by kubeadm undoes this.
func PlaceCoreDNS(controlPlane *playbook.Gate) cluster.Step {
	return cluster.Step{
		Name:  "place-coredns",
		After: controlPlane,
		Check: func(c *cluster.Cluster) playbook.Change {
			return playbook.ChangeIf(c.KeepsSystemPods() && !c.Facts.Edge.CoreDNSIsPlaced, "keep it off the edge nodes")
		},
		Apply: func(ctx context.Context, c *cluster.Cluster) error {
			return c.API().KeepFromEdge(ctx, cluster.DNS(), cluster.RoleLabel(inventory.Edge))
		},
	}
}

// AwaitDNS waits for an edge node's CoreDNS, so that it fills the hub's cache. A timeout is only a warning.
func AwaitDNS() node.Step {
	return node.Step{
		Name:    "await-edge-dns",
		Passive: true,
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(n.Touched() && n.Host.Role == inventory.Edge && n.NeedsHub() && n.Cluster.KeepsEdge() && !n.Cluster.Spec.NoEdgeDNS, "wait for its CoreDNS")
		},
		Apply: func(ctx context.Context, n *node.Node) error {
			bounded, cancel := context.WithTimeout(ctx, min(dnsTimeout, n.Cluster.ReadyTimeout))
			defer cancel()
			api := n.Cluster.API()
			if err := api.AwaitDaemon(bounded, cluster.EdgeDNS(), n.Name); err != nil && ctx.Err() == nil {
				n.Warn("its own CoreDNS does not run, so its pods need the cloud to resolve names; does another program have port 53 on all addresses?%s",
					api.PodTroubleOn(ctx, n.Name, func(pod *corev1.Pod) bool {
						return pod.Labels["k8s-app"] == cluster.EdgeDNS().Name
					}))
			}
			return ctx.Err()
		},
	}
}
