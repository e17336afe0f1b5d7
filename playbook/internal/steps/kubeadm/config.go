package kubeadm

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
)

// config is the data of configs/kubeadm.yaml: for init if Cluster is set, else for join.
type config struct {
	Name, CRISocket       string
	Taints                []corev1.Taint
	IgnorePreflightErrors []string
	KubeletArgs           map[string]string
	Timeout               string

	// Masters only.
	AdvertiseAddress string
	BindPort         int

	Discovery, Token string
	Cluster          *clusterConfig
}

type clusterConfig struct {
	cluster.Spec
	TokenDescription   string
	CertSANs           []string
	Kubelet, KubeProxy inventory.Overlay
}

func nodeConfig(n *node.Node) config {
	c := config{
		Name: n.Name, CRISocket: n.Runtime().Socket, Timeout: n.Cluster.ReadyTimeout.String(),
		Taints:                []corev1.Taint{}, // not nil, which means kubeadm's default
		IgnorePreflightErrors: n.Host.IgnorePreflightErrors,
		// Hosts differ in these, and the kubelet's config is the same for all.
		KubeletArgs: map[string]string{
			"node-ip":     n.IP(),
			"resolv-conf": n.Facts.ResolvConf,
		},
	}
	if _, set := n.Cluster.Inventory.Cluster.Kubelet["resolvConf"]; set {
		delete(c.KubeletArgs, "resolv-conf")
	}
	if driver := n.Facts.Journal.Marks[node.MarkCgroupDriver]; cmp.Or(driver, "systemd") != "systemd" {
		c.KubeletArgs["cgroup-driver"] = driver
	}
	if labels := n.RegistrationLabels(); labels != "" {
		c.KubeletArgs["node-labels"] = labels
	}
	if n.IsMaster() {
		c.AdvertiseAddress, c.BindPort = n.APIAddress(), n.Cluster.Spec.BindPort
	} else {
		c.Taints = append(c.Taints, joiningTaint())
	}
	return c
}

func newClusterConfig(c *cluster.Cluster, tokenDescription string) *clusterConfig {
	settings := c.Inventory.Cluster
	return &clusterConfig{
		Spec: c.Spec, TokenDescription: tokenDescription, CertSANs: c.CertSANs(), KubeProxy: settings.KubeProxy,
		// With swap allowed, the kubelet still keeps pods out of it.
		Kubelet: cluster.Merge(inventory.Overlay{"cgroupDriver": "systemd", "failSwapOn": false}, settings.Kubelet),
	}
}
