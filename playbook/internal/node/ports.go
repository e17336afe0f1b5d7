package node

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/netfilter"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// A Port is one that a part of the node listens on.
type Port struct {
	Number   int
	Protocol string
	// For names that part.
	For string

	dialledBy dialler
}

type dialler int

const (
	thisHost dialler = iota
	otherMasters
	otherHosts
)

func (p Port) String() string { return fmt.Sprintf("%d/%s", p.Number, p.Protocol) }

// Ports lists what the host will listen on, given its role and the pod network.
// It leaves out port 53, which our DNS pods take only at addresses of their own, beside the host's resolver.
func (n *Node) Ports() []Port {
	var ports []Port
	add := func(part, protocol string, by dialler, numbers ...int) {
		for _, number := range numbers {
			ports = append(ports, Port{Number: number, Protocol: protocol, For: part, dialledBy: by})
		}
	}
	if n.IsMaster() {
		add("the API server", "tcp", otherHosts, n.Cluster.Spec.BindPort)
		add("etcd", "tcp", otherMasters, 2379, 2380)
		add("etcd", "tcp", thisHost, 2381)
		add("the controller manager", "tcp", thisHost, 10257)
		add("the scheduler", "tcp", thisHost, 10259)
	}
	add("the kubelet", "tcp", otherHosts, 10250)
	add("the kubelet", "tcp", thisHost, 10248)
	add("kube-proxy", "tcp", thisHost, 10249, 10256)
	if n.NeedsHub() {
		ports = append(ports, HubPorts()...)
	}
	if n.NeedsHub() && n.Host.Role == inventory.Edge && !n.Cluster.Spec.NoEdgeDNS {
		add("the edge node's DNS", "tcp", thisHost, 10253)
	}
	if n.IsMaster() && n.Cluster.Spec.Raven != "" {
		add("Raven", "tcp", otherHosts, 10262)
		add("Raven", "tcp", thisHost, 10263, 10264, 10265, 10266, 10275)
	}
	if n.Cluster.Spec.CNI == inventory.Flannel {
		add("Flannel's VXLAN", "udp", otherHosts, 8472)
	}
	if n.Cluster.Spec.Release().Flannel {
		add("Flannel's health", "tcp", thisHost, n.Cluster.Spec.FlannelHealth())
	}
	for _, port := range n.Cluster.Found.Network.HostPorts {
		add(n.Cluster.Found.Network.Name, strings.ToLower(string(port.Protocol)), thisHost, int(port.HostPort))
	}
	return ports
}

// InboundPorts lists those of Ports that other hosts must be able to dial.
func (n *Node) InboundPorts() []Port {
	return slices.DeleteFunc(n.Ports(), func(p Port) bool {
		return p.dialledBy == thisHost || (p.dialledBy == otherMasters && len(n.Cluster.Masters) < 2)
	})
}

// HubPorts lists what yurthub listens on.
func HubPorts() (ports []Port) {
	for _, number := range []int{10261, 10267, 10268, 10269} {
		ports = append(ports, Port{Number: number, Protocol: "tcp", For: "yurthub"})
	}
	return ports
}

// A Rule is one that the host's firewall lacks.
type Rule struct {
	// Firewall is firewalld or ufw.
	Firewall string
	// Admits says what it lets through, and Command adds it by hand.
	Admits, Command string
	// Optional is true if the node works without it as things are.
	Optional bool
	// Denied is true if a rule of the user's says the opposite. That one is never overruled.
	Denied bool

	lines []script.Line
}

// Rules are a Resource that adds them.
type Rules []Rule

func (rules Rules) plan(_ *Facts, p *plan) {
	for _, rule := range rules {
		if !rule.Denied {
			p.add(rule.Admits, rule.lines...)
		}
	}
}

type firewall interface {
	missing(traffic) Rules
}

// traffic is what a firewall must let through.
type traffic struct {
	// to is the node's IP.
	to    netip.Addr
	ports []Port
	// peers are samples of where it comes from, and link is where it comes in.
	peers []netip.Addr
	link  string
	pods  netip.Prefix

	loneMaster, hub, bridged bool
}

func (t traffic) canDoWithout(port Port) bool { return port.dialledBy == otherMasters && t.loneMaster }

// comesFrom tells whether a rule's source, an address or a range, covers other nodes.
func (t traffic) comesFrom(source string) bool {
	return slices.ContainsFunc(t.peers, ParseRange(source).Contains)
}

func (t traffic) podsAreIn(source string) bool {
	covering := ParseRange(source)
	return covering.Contains(t.pods.Addr()) && covering.Bits() <= t.pods.Bits()
}

// ParseRange reads a range or a single address. Anything else gives a range that holds and overlaps nothing.
func ParseRange(text string) netip.Prefix {
	if address, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(address, address.BitLen())
	}
	prefix, _ := netip.ParsePrefix(text)
	return prefix.Masked()
}

// MissingRules lists what an active firewalld or ufw lacks to let the cluster's traffic through.
func (n *Node) MissingRules() Rules {
	if len(n.Facts.System.firewalls) == 0 {
		return nil
	}
	address, _ := n.Address() // with none, preflight says so
	t := traffic{
		to:    address.IP,
		ports: slices.DeleteFunc(n.Ports(), func(p Port) bool { return p.dialledBy == thisHost }),
		peers: []netip.Addr{address.IP.Next(), address.IP.Prev()}, link: address.Interface, pods: ParseRange(n.Cluster.Spec.PodCIDR),
		loneMaster: len(n.Cluster.Masters) < 2, hub: n.NeedsHub(), bridged: n.Cluster.Spec.CNI == inventory.Bridge,
	}
	for _, ip := range n.Cluster.MasterIPs(n.Name, n.Host.Role) {
		t.peers = append(t.peers, ParseRange(ip).Addr())
	}
	var rules Rules
	for _, firewall := range n.Facts.System.firewalls {
		rules = append(rules, firewall.missing(t)...)
	}
	return rules
}

func parseFirewalls(values map[string][]string) (active []firewall) {
	if values["ufw-policy"] != nil {
		active = append(active, parseUFW(values))
	}
	if values["firewalld-runtime"] != nil {
		active = append(active, parseFirewalld(values))
	}
	return active
}

func (p Port) isAmong(list string) bool { return netfilter.HasPort(list, p.Number) }

func (p Port) describe() string { return fmt.Sprintf("%s (%s)", p, p.For) }
