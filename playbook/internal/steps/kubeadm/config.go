package kubeadm

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/overlay"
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
	TokenDescription string
	// Configuration is a ClusterConfiguration.
	Configuration string
	KubeProxy     inventory.Overlay
}

func nodeConfig(n *node.Node) config {
	c := config{
		Name: n.Name, CRISocket: n.Runtime().Socket, Timeout: n.Cluster.ReadyTimeout.String(),
		Taints:                []corev1.Taint{}, // not nil, which means kubeadm's default
		IgnorePreflightErrors: ignoredChecks(n, checkedByUs(n)...),
		KubeletArgs:           map[string]string{"node-ip": n.IP()},
	}
	// A foreign cluster's kubelets may be set up for either.
	if driver := cmp.Or(n.Facts.Journal.Marks.CgroupDriver, "systemd"); driver != "systemd" || n.Cluster.Spec.Foreign {
		c.KubeletArgs["cgroup-driver"] = driver
	}
	if labels := n.RegistrationLabels(); labels != "" {
		c.KubeletArgs["node-labels"] = labels
	}
	switch {
	case n.IsMaster():
		c.AdvertiseAddress, c.BindPort = n.APIAddress(), n.Cluster.Spec.BindPort
	case n.Cluster.Token() != nil: // a node may bring its taints along, but never change them
		c.Taints = append(c.Taints, taintsOf(n)...)
	default:
		c.Taints = append(c.Taints, joiningTaint())
	}
	return c
}

// checkedByUs names kubeadm's checks that would refuse a host that works. Preflight has made its own.
func checkedByUs(n *node.Node) (checks []string) {
	if n.IsMaster() { // for a lost+found, or a restored snapshot
		checks = append(checks, "DirAvailable--var-lib-etcd")
	}
	if n.Facts.Lacks["iptables"] { // which 1.32 asks for
		checks = append(checks, "FileExisting-iptables")
	}
	return checks
}

// ignoredChecks adds checks to those that the user has switched off. kubeadm takes "all" only alone.
func ignoredChecks(n *node.Node, checks ...string) []string {
	if slices.ContainsFunc(n.Host.IgnorePreflightErrors, func(name string) bool { return strings.EqualFold(name, "all") }) {
		return []string{"all"}
	}
	return slices.Concat(checks, n.Host.IgnorePreflightErrors)
}

func newClusterConfig(c *cluster.Cluster, tokenDescription string) *clusterConfig {
	return &clusterConfig{
		TokenDescription: tokenDescription, KubeProxy: c.Inventory.Cluster.KubeProxy,
		Configuration: clusterConfiguration(c, c.ControlPlane()),
	}
}

// clusterConfiguration renders a ClusterConfiguration with the user's settings over ours. Their flags and names add to ours.
func clusterConfiguration(c *cluster.Cluster, users inventory.ControlPlane, joining ...cluster.Master) string {
	return configurationOf(c.Spec, users, c.CertSANs(joining...))
}

func configurationOf(spec cluster.Spec, users inventory.ControlPlane, sans []string) string {
	type table = map[string]any
	users.ControllerManager = overlay.Args(users.ControllerManager, inventory.Args{"node-cidr-mask-size": strconv.Itoa(spec.NodeMaskSize)})
	users.Etcd = spec.EtcdFlags(users.Etcd)
	merged := overlay.Merge(table{
		"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "ClusterConfiguration",
		"clusterName": spec.Name, "kubernetesVersion": "v" + spec.Kubernetes,
		"controlPlaneEndpoint": spec.APIEndpoint(), "imageRepository": spec.ImageRepository,
		"networking": table{"podSubnet": spec.PodCIDR, "serviceSubnet": spec.ServiceCIDR},
		// Pinned, so that these are the images that were uploaded whatever kubeadm's patch release.
		"etcd": table{"local": table{"imageTag": spec.EtcdTag}},
		"dns":  table{"imageTag": spec.CoreDNSTag},
	}, asOverlay(users))
	var names []any
	for _, name := range sans {
		names = append(names, name)
	}
	switch more := overlay.At(merged, "apiServer", "certSANs").(type) {
	case []any:
		names = append(names, more...)
	case nil:
	default:
		names = append(names, more)
	}
	return overlay.YAML(overlay.Merge(merged, table{"apiServer": table{"certSANs": names}}))
}

// asOverlay gives the user's settings as fields of a ClusterConfiguration.
func asOverlay(users inventory.ControlPlane) inventory.Overlay {
	fields := users.Kubeadm
	for _, part := range components() {
		args := part.args(users)
		var list []any
		for _, name := range slices.Sorted(maps.Keys(args)) {
			list = append(list, map[string]any{"name": name, "value": args[name]})
		}
		if list == nil {
			continue
		}
		section := inventory.Overlay{"extraArgs": list}
		for _, key := range slices.Backward(part.section) {
			section = inventory.Overlay{key: section}
		}
		fields = overlay.Merge(fields, section)
	}
	return fields
}
