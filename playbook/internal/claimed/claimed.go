// Package claimed names the folders and links that steps claim with all that other programs put in them.
// A journal without a whole copy is trusted with no others, so a name that a release has written must stay.
package claimed

import (
	"slices"
)

const (
	// RuntimeStep may claim any folder, as the inventory can move containerd's.
	RuntimeStep = "install-runtime"
	// HubLink has the hub's address.
	HubLink = "hub-dummy0"
	// HubDropIns is the folder of a foreign hub's settings.
	HubDropIns = "/etc/systemd/system/yurthub.service.d"
	// KeeperFolder is where each node's keeper writes files for the pods there.
	KeeperFolder = "/run/yurtfleet-keeper"
	// ravenTree is claimed by the shell's claim_raven.
	ravenTree = "/var/lib/raven"
)

// RuntimeTrees lists containerd's folders.
func RuntimeTrees() []string {
	return []string{"/var/lib/containerd", "/run/containerd", "/opt/containerd", "/etc/cni/net.d", "/run/nri"}
}

// NodeTrees lists the folders of kubeadm, the kubelet and the system pods.
func NodeTrees() []string {
	return []string{
		"/etc/kubernetes", "/etc/kubernetes/manifests", "/etc/kubernetes/pki", "/var/lib/kubelet", "/var/lib/kubelet/pki", "/var/lib/kubelet/pods",
		"/var/log/pods", "/var/log/containers", "/usr/libexec/kubernetes",
		"/etc/cni/net.d", "/opt/cni/bin", "/var/lib/cni", "/run/flannel", "/run/cni-ipam",
	}
}

// MasterTrees lists etcd's folders.
func MasterTrees() []string { return []string{"/etc/kubernetes/pki/etcd", "/var/lib/etcd"} }

// HubTrees lists the folders of the hub's certificates and cache.
func HubTrees() []string { return []string{"/var/lib/yurthub", "/etc/kubernetes/cache"} }

// Trees lists all the folders.
func Trees() []string {
	return slices.Concat(RuntimeTrees(), NodeTrees(), MasterTrees(), HubTrees(), []string{HubDropIns, ravenTree, KeeperFolder})
}

// NodeLinks lists the network links of the pod network and kube-proxy.
func NodeLinks() []string { return []string{"cni0", "flannel.1", "kube-ipvs0"} }

// Links lists all the network links.
func Links() []string { return append(NodeLinks(), HubLink) }
