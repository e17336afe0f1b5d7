package kubeadm

import (
	"github.com/yurtfleet/yurtfleet/playbook/internal/claimed"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// claims returns the claims for all that kubeadm, the kubelet and the system pods change on a host.
func claims(n *node.Node) []script.Line {
	trees := claimed.NodeTrees()
	// What system pods mount, and what the runtime makes for them.
	folders := []string{"/lib/modules", "/run/netns"}
	if n.IsMaster() {
		trees = append(trees, claimed.MasterTrees()...)
		folders = append(folders, "/etc/ssl/certs")
	}
	// The kernel would load it on demand, but too late for the journal to see the settings that kube-proxy changes.
	conntrack := []script.Line{script.LoadAnyModule("nf_conntrack")}
	return append(conntrack, script.Batch(
		script.Each(script.ClaimFolder, folders...),
		script.Each(script.ClaimTree, trees...),
		script.Each(script.ClaimFiles, "/etc/kubernetes", "/etc/kubernetes/pki", "/etc/kubernetes/pki/etcd", "/var/lib/kubelet", "/var/lib/kubelet/pki", "/run/flannel"),
		script.Each(script.ClaimOld, "/opt/cni/bin/flannel", "/etc/cni/net.d/10-flannel.conflist"),
		script.Each(script.ClaimNew, "/run/xtables.lock"),
		script.Each(script.ClaimAnySysctl, kubeletSysctls()...),
		script.Each(script.ClaimAnySysctl, proxySysctls()...),
		script.Each(script.ClaimLink, claimed.NodeLinks()...),
		[]script.Line{script.ClaimFirewall(), script.ClaimPods(n.Runtime().Socket)},
	)...)
}

func kubeletSysctls() []string {
	return []string{"vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops", "kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes"}
}

func proxySysctls() []string {
	const conntrack = "net/netfilter/nf_conntrack_"
	return []string{
		conntrack + "max", conntrack + "buckets", conntrack + "tcp_timeout_established", conntrack + "tcp_timeout_close_wait",
		conntrack + "tcp_be_liberal", conntrack + "udp_timeout", conntrack + "udp_timeout_stream",
		"net/ipv4/conf/all/route_localnet", "net/ipv4/conf/all/arp_ignore", "net/ipv4/conf/all/arp_announce",
	}
}
