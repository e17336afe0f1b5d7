package kubeadm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
)

// RecordVersions records the changes that no master's upgrade records: containerd's version, Raven, edge DNS and the size.
func RecordVersions() cluster.Step {
	return cluster.Step{
		Name: "record-versions",
		Check: func(c *cluster.Cluster) playbook.Change {
			recorded, spec := c.Recorded(), c.Spec
			if recorded.Containerd != spec.Containerd {
				return playbook.Change{Summary: "containerd " + spec.Containerd}
			}
			if recorded.Large != spec.Large {
				return playbook.Change{Summary: "that the cluster is large"}
			}
			return playbook.ChangeIf(recorded.Raven != spec.Raven || recorded.NoEdgeDNS != spec.NoEdgeDNS, "what is switched on")
		},
		Apply: func(ctx context.Context, c *cluster.Cluster) error { return c.Record(ctx) },
	}
}

// UpgradeProxy gives kube-proxy's DaemonSet the new image, and replaces its pod on each node that has been upgraded, and so has that.
func UpgradeProxy() cluster.Step {
	return cluster.Step{
		Name: "upgrade-kube-proxy",
		Check: func(c *cluster.Cluster) playbook.Change {
			proxy := c.Facts.Proxy
			change := playbook.ChangeIf(hasOldProxy(c) || len(dueForProxy(c, proxy)) > 0 || (proxy.Held && proxy.Outdated == nil), "kube-proxy %s", c.Spec.Kubernetes)
			change.Restarts = []string{"kube-proxy"}
			return change
		},
		Apply: upgradeProxy,
	}
}

func hasOldProxy(c *cluster.Cluster) bool {
	image, err := artifact.ParseImage(c.Facts.Proxy.Image, "")
	return err == nil && artifact.IsOlder(image.Version, c.Spec.Kubernetes)
}

// awaitsUpgrade reports whether a node must keep its pod of kube-proxy, as it may lack the new image.
func awaitsUpgrade(c *cluster.Cluster, name string) bool {
	return (hasOldProxy(c) || c.Facts.Proxy.Held) && artifact.IsOlder(cluster.KubeletVersion(c.API().Nodes.Get(name)), c.Spec.Kubernetes)
}

func dueForProxy(c *cluster.Cluster, proxy kube.Daemon) []string {
	return slices.DeleteFunc(slices.Clone(proxy.Outdated), func(name string) bool { return !c.IsUpToDate(name) })
}

func upgradeProxy(ctx context.Context, c *cluster.Cluster) error {
	api := c.API()
	if hasOldProxy(c) {
		image := c.Spec.Release().ProxyImage("").Image()
		if err := c.Within(ctx, "kube-proxy's DaemonSet to take its new image", func(ctx context.Context) error { return api.Hold(ctx, cluster.Proxy(), image) }); err != nil {
			return err
		}
	}
	proxy, err := api.Daemon(ctx, cluster.Proxy())
	if err != nil {
		return err
	}
	due := dueForProxy(c, proxy)
	if canary := canaryNode(c, due); canary != "" {
		if err := tolerateOffline(c, replaceProxy(ctx, c, canary)); err != nil {
			return err
		}
		const atOnce = 50
		var others errgroup.Group
		others.SetLimit(atOnce)
		for _, name := range slices.DeleteFunc(slices.Clone(due), func(name string) bool { return name == canary }) {
			others.Go(func() error { return tolerateOffline(c, replaceProxy(ctx, c, name)) })
		}
		if err := others.Wait(); err != nil {
			return err
		}
	}
	if len(due) < len(proxy.Outdated) {
		return nil
	}
	return c.Within(ctx, "kube-proxy's DaemonSet to update by itself again", func(ctx context.Context) error { return api.Release(ctx, cluster.Proxy()) })
}

func replaceProxy(ctx context.Context, c *cluster.Cluster, name string) error {
	return c.Within(ctx, "the new kube-proxy to be ready on "+name, func(ctx context.Context) error { return c.API().TryDaemon(ctx, cluster.Proxy(), name) })
}

// tolerateOffline turns the error of a node that went offline into a warning. Its old pod is deleted, so it gets a new one when it is back.
func tolerateOffline(c *cluster.Cluster, err error) error {
	if errors.Is(err, kube.ErrOffline) {
		c.Warn("%s, and gets its new kube-proxy when it is back", err)
		return nil
	}
	return err
}

// ReplaceProxy replaces the worker's kube-proxy pod. It runs after the commit, so a host that then goes offline stays upgraded.
func (u *Upgrade) ReplaceProxy() node.Step {
	return node.Step{
		Name:        "upgrade-kube-proxy",
		ForwardOnly: true,
		Check: func(n *node.Node) playbook.Change {
			change := playbook.ChangeIf(u.newKubelet || hasOldKubelet(n), "kube-proxy %s", n.Cluster.Spec.Kubernetes)
			change.Restarts = []string{"kube-proxy"}
			return change
		},
		Apply: func(ctx context.Context, n *node.Node) error {
			if outdated, err := n.Cluster.API().IsOutdatedOn(ctx, cluster.Proxy(), n.Name); !outdated {
				return err
			}
			err := replaceProxy(ctx, n.Cluster, n.Name)
			if err != nil && ctx.Err() == nil && isUnresponsive(ctx, n) { // Kubernetes may not have noticed yet
				err = fmt.Errorf("%s %w", n, kube.ErrOffline)
			}
			return tolerateOffline(n.Cluster, err)
		},
	}
}

func hasOldKubelet(n *node.Node) bool {
	return slices.ContainsFunc(n.VersionChanges(), func(m node.VersionChange) bool { return m.Part == facts.MarkKubelet })
}

func isUnresponsive(ctx context.Context, n *node.Node) bool {
	const timeout = 15 * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return n.Ping(ctx) != nil
}
