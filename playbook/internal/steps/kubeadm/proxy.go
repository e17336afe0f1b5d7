package kubeadm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/overlay"
)

// kube-proxy's ConfigMap carries its own record, so that one write changes both.
const (
	proxyKey = "config.conf"
	// proxySettings holds the user's fields that are in the configuration.
	proxySettings = "yurtfleet.io/settings"
	// proxyRestart is restartOwed from a change until the pods have been deleted.
	proxyRestart = "yurtfleet.io/restart"
	// proxyEarlier has, for as long, the configuration that last worked.
	proxyEarlier = "yurtfleet.io/earlier"
	restartOwed  = "owed"
	restartDone  = "done"
)

// ConfigureProxy gives kube-proxy the inventory's settings. Fields that others have set stay.
func ConfigureProxy() cluster.Step {
	return cluster.Step{
		Name:  "configure-kube-proxy",
		Check: checkProxy,
		Apply: configureProxy,
	}
}

// A proxyEdit is kube-proxy's configuration before and after, each written the same way.
type proxyEdit struct{ old, new, settings string }

func editProxy(configMap *corev1.ConfigMap, podCIDR string, users inventory.Overlay) (proxyEdit, error) {
	var config, earlier inventory.Overlay
	if err := yaml.Unmarshal([]byte(configMap.Data[proxyKey]), &config); err != nil {
		return proxyEdit{}, fmt.Errorf("the ConfigMap kube-system/kube-proxy is damaged: %w", err)
	}
	_ = json.Unmarshal([]byte(configMap.Annotations[proxySettings]), &earlier) // without it, nothing is ours to remove
	// Any other field that is missing gets from kube-proxy the value that kubeadm would give it.
	kubeadms := inventory.Overlay{
		"apiVersion": "kubeproxy.config.k8s.io/v1alpha1", "kind": "KubeProxyConfiguration",
		"bindAddress": "0.0.0.0", "clusterCIDR": podCIDR,
		"clientConnection": inventory.Overlay{"kubeconfig": "/var/lib/kube-proxy/kubeconfig.conf"},
	}
	edited := overlay.Merge(overlay.Merge(kubeadms, overlay.Without(config, earlier)), users)
	return proxyEdit{old: overlay.YAML(config), new: overlay.YAML(edited), settings: overlay.JSON(overlay.Merge(nil, users))}, nil
}

// A proxyVersion is kube-proxy's configuration, with the user's fields that are in it.
type proxyVersion struct {
	Config   string `json:"config"`
	Settings string `json:"settings"`
}

// lastWorking also knows it after a run that was cut short, which has left an untried one.
func lastWorking(configMap *corev1.ConfigMap) proxyVersion {
	version := proxyVersion{configMap.Data[proxyKey], configMap.Annotations[proxySettings]}
	_ = json.Unmarshal([]byte(configMap.Annotations[proxyEarlier]), &version) // there is none while no restart is owed
	return version
}

// writeProxy stores a version. With an earlier one, that is on trial, and a restart is owed.
func writeProxy(ctx context.Context, c *cluster.Cluster, version proxyVersion, earlier *proxyVersion) error {
	annotations := map[string]string{proxySettings: version.Settings, proxyRestart: restartDone, proxyEarlier: ""}
	if earlier != nil {
		annotations[proxyRestart], annotations[proxyEarlier] = restartOwed, overlay.JSON(earlier)
	}
	return c.API().PatchConfig(ctx, cluster.Proxy().Name, kube.ConfigPatch{Data: map[string]string{proxyKey: version.Config}, Annotations: annotations})
}

// adoptProxyConfig rewrites the settings that kubeadm has just applied in the user's spelling, so that they compare equal.
func adoptProxyConfig(ctx context.Context, c *cluster.Cluster) error {
	configMap, err := c.API().ConfigMap(ctx, cluster.Proxy().Name)
	if configMap == nil {
		return err
	}
	edit, err := editProxy(configMap, c.Spec.PodCIDR, c.Inventory.Cluster.KubeProxy)
	if err != nil {
		return err
	}
	return writeProxy(ctx, c, proxyVersion{edit.new, edit.settings}, nil)
}

func checkProxy(c *cluster.Cluster) playbook.Change {
	configMap := c.Facts.ProxyConfig
	if configMap == nil {
		return playbook.Change{}
	}
	edit, err := editProxy(configMap, c.Spec.PodCIDR, c.Inventory.Cluster.KubeProxy)
	switch {
	case err != nil:
		return playbook.Change{Summary: err.Error()}
	case edit.old != edit.new:
		return playbook.Change{Summary: "reconfigure kube-proxy", Restarts: []string{"kube-proxy"}, Diffs: func(context.Context) ([]playbook.Diff, error) {
			return []playbook.Diff{{Name: "ConfigMap kube-system/kube-proxy", Old: edit.old, New: edit.new}}, nil
		}}
	case configMap.Annotations[proxyRestart] == restartOwed:
		return playbook.Change{Summary: "finish restarting kube-proxy", Restarts: []string{"kube-proxy"}}
	}
	return playbook.ChangeIf(configMap.Annotations[proxySettings] != edit.settings, "record kube-proxy's settings")
}

func configureProxy(ctx context.Context, c *cluster.Cluster) error {
	before := c.Facts.ProxyConfig
	edit, err := editProxy(before, c.Spec.PodCIDR, c.Inventory.Cluster.KubeProxy)
	if err != nil {
		return err
	}
	if edit.old == edit.new && before.Annotations[proxyRestart] != restartOwed {
		return writeProxy(ctx, c, proxyVersion{before.Data[proxyKey], edit.settings}, nil)
	}
	nodes, err := c.API().DaemonNodes(ctx, cluster.Proxy())
	if err != nil {
		return err
	}
	if err := writeProxy(ctx, c, proxyVersion{edit.new, edit.settings}, new(lastWorking(before))); err != nil {
		return err
	}
	nodes = slices.DeleteFunc(nodes, func(name string) bool { return awaitsUpgrade(c, name) })
	canary := canaryNode(c, nodes)
	if canary != "" {
		err := c.Within(ctx, "kube-proxy to run with its new settings on "+canary, func(ctx context.Context) error {
			return c.API().TryDaemon(ctx, cluster.Proxy(), canary)
		})
		if err != nil {
			return errors.Join(err, revertProxy(ctx, c, before, canary))
		}
	}
	if err := c.API().RestartDaemon(ctx, cluster.Proxy(), func(node string) bool { return node != canary && !awaitsUpgrade(c, node) }); err != nil {
		return err
	}
	return writeProxy(ctx, c, proxyVersion{edit.new, edit.settings}, nil)
}

// canaryNode picks the node on which to try a new kube-proxy: a Ready one, and a master if possible, as others may have bad links.
func canaryNode(c *cluster.Cluster, nodes []string) (canary string) {
	for _, name := range nodes {
		switch object := c.API().Nodes.Get(name); {
		case !kube.IsReady(object):
		case kube.IsMaster(object):
			return name
		default:
			canary = name
		}
	}
	return canary
}

// revertProxy restores kube-proxy's earlier settings, even when the run has been interrupted.
func revertProxy(ctx context.Context, c *cluster.Cluster, before *corev1.ConfigMap, canary string) error {
	const timeout = 30 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	var stillOwed *proxyVersion
	if before.Annotations[proxyRestart] == restartOwed { // the run that was cut short may have restarted some pods
		stillOwed = new(lastWorking(before))
	}
	err := writeProxy(ctx, c, lastWorking(before), stillOwed)
	if err == nil {
		err = c.API().RestartDaemonOn(ctx, cluster.Proxy(), canary)
	}
	if err != nil {
		return fmt.Errorf("put kube-proxy's earlier settings back: %w", err)
	}
	return nil
}
