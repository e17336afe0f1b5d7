package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/templates"
)

// WebhookRetry returns a policy that waits out the seconds between yurt-manager's being ready and its Service's reaching it.
func WebhookRetry() playbook.Policy {
	return playbook.Policy{Attempts: 30, Delay: 250 * time.Millisecond, MaxDelay: 2 * time.Second, Transient: kube.IsTransient}
}

// HubChart is the release that holds the hubs' permissions.
func (c *Cluster) HubChart() kube.Workload {
	return kube.Workload{Namespace: c.Found.Manager.Namespace, Name: c.Spec.Release().HubChart().Name}
}

// NetworkDaemons are what must run on a node for its pods to have a network.
func (c *Cluster) NetworkDaemons() []kube.Workload {
	switch {
	case c.Token() != nil: // which may not look at them
		return nil
	case c.Found.Network.Name != "":
		return []kube.Workload{Proxy(), c.Found.Network.Workload}
	}
	return []kube.Workload{Proxy(), Flannel()}
}

// HasNetwork reports whether the cluster has or gets a pod network. Without one, only the user can make a new node Ready.
func (c *Cluster) HasNetwork() bool {
	return c.Spec.CNI != inventory.NoCNI || c.Found.Network.Name != "" || (c.Spec.Foreign && c.Token() != nil) ||
		slices.ContainsFunc(c.Addons, func(a Addon) bool { return a.Enabled && a.PodNetwork })
}

// DNS is CoreDNS's Deployment.
func DNS() kube.Workload { return kube.Workload{Namespace: "kube-system", Name: "coredns"} }

// Proxy is kube-proxy's DaemonSet.
func Proxy() kube.Workload { return kube.Workload{Namespace: "kube-system", Name: "kube-proxy"} }

// Flannel is Flannel's DaemonSet.
func Flannel() kube.Workload {
	return kube.Workload{Namespace: "kube-flannel", Name: "kube-flannel-ds"}
}

// FlannelPolicy keeps each of Flannel's pods to its own Node.
func FlannelPolicy() kube.Manifest {
	return kube.Manifest(templates.Render("cluster/flannel-policy.yaml", Flannel().Namespace))
}

// AwaitDeployment waits for a pod of it to serve, and says what its pods are doing if none does.
func (c *Cluster) AwaitDeployment(ctx context.Context, w kube.Workload) error {
	return c.awaitPod(ctx, w, c.API().AwaitAvailable)
}

// AwaitProxy waits for kube-proxy's first pod, in a cluster that may have been started a moment ago.
func (c *Cluster) AwaitProxy(ctx context.Context) error {
	if !c.KeepsSystemPods() {
		return nil
	}
	return c.awaitPod(ctx, Proxy(), c.API().AwaitAnyDaemon)
}

func (c *Cluster) awaitPod(ctx context.Context, w kube.Workload, await func(context.Context, kube.Workload) error) error {
	err := c.Within(ctx, w.Name+" to be ready", func(ctx context.Context) error { return await(ctx, w) })
	if err == nil {
		return nil
	}
	return c.ExplainPods(ctx, w, err)
}

// ExplainPods adds to an error about a workload what its pods are doing.
func (c *Cluster) ExplainPods(ctx context.Context, w kube.Workload, err error) error {
	pods := c.API().PodTroubleIn(ctx, w.Namespace, func(pod *corev1.Pod) bool { return strings.HasPrefix(pod.Name, w.Name+"-") })
	return hint.Addf(fmt.Errorf("%w%s", err, pods), "yurtfleet tunnel -- kubectl -n %s describe pods", w.Namespace)
}

// Chart fetches a packaged chart.
func (c *Cluster) Chart(ctx context.Context, chart artifact.Ref) ([]byte, error) {
	return readChart(ctx, c.Artifacts, chart)
}

func readChart(ctx context.Context, source artifact.Source, chart artifact.Ref) ([]byte, error) {
	fetched, err := source.Get(ctx, chart)
	if err != nil {
		return nil, err
	}
	return fetched.Files[0].Read()
}

// InstallChart fetches the chart and installs it as the release, or upgrades that.
func (c *Cluster) InstallChart(ctx context.Context, chart artifact.Ref, release kube.Release) error {
	packaged, err := c.Chart(ctx, chart)
	if err != nil {
		return err
	}
	release.Name, release.Chart = chart.Name, packaged
	if err := c.API().Deploy(ctx, release); err != nil {
		return fmt.Errorf("install the chart %s: %w", chart.Name, err)
	}
	return nil
}
