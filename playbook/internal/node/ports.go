package node

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/firewall"
	"github.com/yurtfleet/yurtfleet/playbook/internal/resource"
)

// Ports lists what the host will listen on, given its role and the pod network.
// It leaves out port 53, which our DNS pods take only at addresses of their own, beside the host's resolver.
func (n *Node) Ports() []firewall.Port {
	var ports []firewall.Port
	add := func(part, protocol string, by firewall.Clients, numbers ...int) {
		for _, number := range numbers {
			ports = append(ports, firewall.Port{Number: number, Protocol: protocol, For: part, Clients: by})
		}
	}
	if n.IsMaster() {
		add("the API server", "tcp", firewall.OtherHosts, n.Cluster.Spec.BindPort)
		add("etcd", "tcp", firewall.OtherMasters, 2379, 2380)
		add("etcd", "tcp", firewall.ThisHost, 2381)
		add("the controller manager", "tcp", firewall.ThisHost, 10257)
		add("the scheduler", "tcp", firewall.ThisHost, 10259)
	}
	add("the kubelet", "tcp", firewall.OtherHosts, 10250)
	add("the kubelet", "tcp", firewall.ThisHost, 10248)
	add("kube-proxy", "tcp", firewall.ThisHost, 10249, 10256)
	if n.NeedsHub() {
		ports = append(ports, HubPorts()...)
	}
	if n.NeedsHub() && n.Host.Role == inventory.Edge && !n.Cluster.Spec.NoEdgeDNS {
		add("the edge node's DNS", "tcp", firewall.ThisHost, 10253)
	}
	if n.IsMaster() && n.Cluster.Spec.Raven != "" {
		add("Raven", "tcp", firewall.OtherHosts, 10262)
		add("Raven", "tcp", firewall.ThisHost, 10263, 10264, 10265, 10266, 10275)
	}
	if n.Cluster.Spec.CNI == inventory.Flannel {
		add("Flannel's VXLAN", "udp", firewall.OtherHosts, 8472)
	}
	if n.Cluster.Spec.Release().Flannel {
		add("Flannel's health", "tcp", firewall.ThisHost, n.Cluster.Spec.FlannelHealth())
	}
	for _, port := range n.Cluster.Found.Network.HostPorts {
		add(n.Cluster.Found.Network.Name, strings.ToLower(string(port.Protocol)), firewall.ThisHost, int(port.HostPort))
	}
	return ports
}

// InboundPorts lists those of Ports that other hosts must be able to dial.
func (n *Node) InboundPorts() []firewall.Port {
	return slices.DeleteFunc(n.Ports(), func(p firewall.Port) bool {
		return p.Clients == firewall.ThisHost || (p.Clients == firewall.OtherMasters && len(n.Cluster.Masters) < 2)
	})
}

// HubPorts lists what yurthub listens on.
func HubPorts() (ports []firewall.Port) {
	for _, number := range []int{10261, 10267, 10268, 10269} {
		ports = append(ports, firewall.Port{Number: number, Protocol: "tcp", For: "yurthub"})
	}
	return ports
}

// MissingRules lists what an active firewalld or ufw lacks to let the cluster's traffic through.
func (n *Node) MissingRules() resource.FirewallRules {
	return n.missingRules(n.Ports())
}

// MissingRulesFor is MissingRules for one port alone.
func (n *Node) MissingRulesFor(port firewall.Port) resource.FirewallRules {
	return slices.DeleteFunc(n.missingRules([]firewall.Port{port}), func(rule firewall.Rule) bool { return !strings.HasPrefix(rule.Admits, port.Describe()) })
}

func (n *Node) missingRules(ports []firewall.Port) resource.FirewallRules {
	if len(n.Facts.System.Firewalls) == 0 {
		return nil
	}
	address, _ := n.Address() // with none, preflight says so
	t := firewall.Traffic{
		To:    address.IP,
		Ports: slices.DeleteFunc(ports, func(p firewall.Port) bool { return p.Clients == firewall.ThisHost }),
		Peers: []netip.Addr{address.IP.Next(), address.IP.Prev()}, Link: address.Interface, Pods: firewall.ParseRange(n.Cluster.Spec.PodCIDR),
		SingleMaster: len(n.Cluster.Masters) < 2, HasHub: n.NeedsHub(), Bridged: n.Cluster.Spec.CNI == inventory.Bridge,
	}
	for _, ip := range n.Cluster.MasterIPs(n.Name, n.Host.Role) {
		t.Peers = append(t.Peers, firewall.ParseRange(ip).Addr())
	}
	var rules resource.FirewallRules
	for _, active := range n.Facts.System.Firewalls {
		rules = append(rules, active.Missing(t)...)
	}
	return rules
}

// NeededModules lists the kernel modules that the runtime and the pod network need.
func (n *Node) NeededModules() []string {
	if n.Cluster.Spec.CNI == inventory.Flannel {
		return []string{"overlay", "br_netfilter", "vxlan"}
	}
	return []string{"overlay", "br_netfilter"}
}
