package preflight

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/firewall"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// checkPorts finds needed ports that are in use, and only then looks for their processes.
func checkPorts(ctx context.Context, n *node.Node, seen inspection, ports []firewall.Port) (findings, error) {
	taken := takenPorts(ports, seen)
	if len(taken) == 0 {
		return nil, nil
	}
	owners, err := n.Query(ctx, script.SocketOwners(slices.Collect(maps.Values(taken))...))
	if err != nil {
		return nil, fmt.Errorf("find what uses the host's ports: %w", err)
	}
	var found findings
	for _, port := range ports {
		if inode, isTaken := taken[port]; isTaken {
			found = append(found, finding{fmt.Sprintf("Port-%d", port.Number), fmt.Sprintf("port %s, for %s, is in use by %s", port, port.For, ownerOf(inode, string(owners))),
				"stop that, or move it to another port"})
		}
	}
	return found, nil
}

// takenPorts maps each port that is in use to its socket's inode.
func takenPorts(ports []firewall.Port, seen inspection) map[firewall.Port]string {
	taken := map[firewall.Port]string{}
	for _, port := range ports {
		for _, line := range seen.values["listener"] {
			if inode, ok := strings.CutPrefix(line, fmt.Sprintf("%s %04X ", port.Protocol, port.Number)); ok {
				taken[port] = inode
			}
		}
	}
	return taken
}

func ownerOf(inode, owners string) string {
	for line := range strings.SplitSeq(owners, "\n") {
		if fields := strings.SplitN(line, " ", 3); len(fields) == 3 && fields[0] == inode {
			return fmt.Sprintf("%s (pid %s)", fields[2], fields[1])
		}
	}
	return "the kernel, or a process in another namespace"
}

func checkRanges(n *node.Node, seen inspection) (found findings) {
	spec := n.Cluster.Spec
	for _, ours := range []struct{ check, key, cidr string }{{"PodCIDR", "podCIDR", spec.PodCIDR}, {"ServiceCIDR", "serviceCIDR", spec.ServiceCIDR}} {
		if theirs := overlaps(firewall.ParseRange(ours.cidr), seen); theirs != nil {
			found = append(found, finding{ours.check, fmt.Sprintf("network.%s, %s, overlaps the host's %s", ours.key, ours.cidr, strings.Join(theirs, ", ")),
				"choose another range for a new cluster; for one that runs, renumber that network"})
		}
	}
	return found
}

// overlaps lists the host's addresses and routes in our range. Wider routes, such as the default or a VPN's, do not count, as ours will win.
func overlaps(ours netip.Prefix, seen inspection) (theirs []string) {
	var networks []netip.Prefix
	for _, line := range seen.values["network"] {
		link, cidr, _ := strings.Cut(line, " ")
		if network := firewall.ParseRange(cidr); network.Overlaps(ours) {
			networks, theirs = append(networks, network), append(theirs, fmt.Sprintf("address %s on %s", cidr, link))
		}
	}
	for _, line := range seen.values["route"] {
		destination, _, _ := strings.Cut(line, " ")
		if route := firewall.ParseRange(destination); route.Overlaps(ours) && route.Bits() >= ours.Bits() && !slices.Contains(networks, route) {
			theirs = append(theirs, "route to "+destination)
		}
	}
	return theirs
}

func checkResolver(n *node.Node) findings {
	_, inConfig := n.Host.Kubelet.Config["resolvConf"]
	_, inArgs := n.Host.Kubelet.Args["resolv-conf"]
	servers := n.Facts.NameServers
	if inConfig || inArgs || len(servers) == 0 || slices.ContainsFunc(servers, func(s string) bool { return !firewall.ParseRange(s).Addr().IsLoopback() }) {
		return nil
	}
	return findings{{"ResolvConf", n.Facts.ResolvConf + " names only " + strings.Join(servers, ", ") + ", where CoreDNS would be asking itself",
		"list real name servers there, or name a file that does as the kubelet's resolvConf"}}
}

// checkCloudSetup finds nm-cloud-setup, which Red Hat's cloud images enable.
func checkCloudSetup(seen inspection) findings {
	if seen.text("nm-cloud-setup") == "" {
		return nil
	}
	return findings{{"NMCloudSetup", "nm-cloud-setup is enabled, and its routing rules send pods' traffic past the pod network",
		"run: systemctl disable --now nm-cloud-setup.service nm-cloud-setup.timer && reboot"}}
}

func checkFirewall(n *node.Node) (found findings) {
	if n.Host.Firewall == inventory.FirewallIgnore {
		return nil
	}
	var name string
	var closed, commands []string
	for _, rule := range n.MissingRules() {
		switch {
		case rule.Optional:
		case rule.Denied:
			found = append(found, finding{"Firewall", fmt.Sprintf("a rule in %s denies %s", rule.Firewall, rule.Admits), "delete that rule, or put one that allows it first"})
		case n.Host.Firewall != inventory.FirewallOpen:
			name, closed, commands = rule.Firewall, append(closed, rule.Admits), append(commands, rule.Command)
		}
	}
	if closed != nil {
		found = append(found, finding{"Firewall", name + " keeps out " + strings.Join(closed, ", "), "set firewall: open, or run: " + strings.Join(commands, "; ")})
	}
	return found
}
