package preflight

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/firewall/netfilter"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
)

// A flow is traffic that a node needs, with a sample of it, and what matches it in each tool's words.
type flow struct {
	what          string
	sample        netfilter.Packet
	iptables, nft string
}

func flows(n *node.Node, address facts.Address) (all []flow) {
	for _, port := range n.InboundPorts() {
		all = append(all, flow{
			port.Describe(),
			netfilter.Packet{Hook: netfilter.Input, In: address.Interface, To: address.IP, Protocol: port.Protocol, Port: port.Number},
			fmt.Sprintf("-p %s --dport %d", port.Protocol, port.Number), fmt.Sprintf("%s dport %d", port.Protocol, port.Number),
		})
	}
	pods := n.Cluster.Spec.PodCIDR
	if n.NeedsHub() {
		const hub, port = "169.254.2.1", 10268
		toHub := netfilter.Packet{Hook: netfilter.Output, Out: "lo", To: netip.MustParseAddr(hub), Protocol: "tcp", Port: port}
		all = append(all, flow{"the host's own traffic to yurthub", toHub, "-o lo -d " + hub, "oif lo ip daddr " + hub})
		toHub.Hook, toHub.Out = netfilter.Input, ""
		if n.Cluster.Spec.CNI != inventory.NoCNI {
			toHub.In = "cni0"
		}
		all = append(all, flow{"pods' traffic to yurthub", toHub, "-s " + pods, "ip saddr " + pods})
	}
	if n.Cluster.Spec.CNI != inventory.NoCNI { // another network puts its own rules first
		forwarded := netfilter.Packet{Hook: netfilter.Forward, In: "cni0"}
		all = append(all, flow{"traffic from pods", forwarded, "-s " + pods, "ip saddr " + pods})
		forwarded.In, forwarded.Out = "", "cni0"
		all = append(all, flow{"traffic to pods", forwarded, "-d " + pods, "ip daddr " + pods})
	}
	return all
}

// checkFilterRules reads rules that were written by hand or came with an image. We do not know
// where those are kept, so they are never changed for the user. Only what is sure to be refused counts.
func checkFilterRules(n *node.Node, address facts.Address, seen inspection) (found findings) {
	if n.Host.Firewall == inventory.FirewallIgnore {
		return nil
	}
	hasIPTables := slices.Contains(seen.values["filter"], "iptables")
	tables := netfilter.ParseNFT(seen.values["nft-rule"])
	tables = slices.DeleteFunc(tables, func(t netfilter.Table) bool {
		return t.Name == "inet firewalld" || (hasIPTables && t.Name == "ip filter" && t.HasChain("INPUT", "FORWARD", "OUTPUT")) // each is read in its own terms
	})
	if iptables := netfilter.ParseIPTables(seen.values["iptables-rule"]); !iptables.HasChain("ufw-user-input", "INPUT_ZONES") {
		tables = append(tables, iptables)
	}
	for _, table := range tables {
		var refused, commands []string
		for _, f := range flows(n, address) {
			// Our pod networks add their own rules at the end of iptables' FORWARD, which is ahead of its policy.
			chain, byPolicy := table.Refuses(f.sample)
			if chain == "" || (byPolicy && chain == "FORWARD") {
				continue
			}
			command := fmt.Sprintf("nft insert rule %s %s %s accept", table.Name, chain, f.nft)
			if table.Name == netfilter.IPTables {
				command = fmt.Sprintf("iptables -I %s %s -j ACCEPT", chain, f.iptables)
			}
			refused, commands = append(refused, f.what), append(commands, command)
		}
		if refused != nil {
			found = append(found, finding{"Firewall", fmt.Sprintf("the rules in %s refuse %s", table.Name, strings.Join(refused, ", ")),
				"add these where the rules are saved, and run: " + strings.Join(commands, "; ")})
		}
	}
	return found
}
