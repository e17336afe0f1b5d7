package network

import (
	"cmp"
	"fmt"
	"net/netip"

	"github.com/yurtfleet/yurtfleet/inventory"
)

// Warnings lists the ways in which the inventory's pod network will not do what one would expect.
func Warnings(inv *inventory.Inventory) (warnings []string) {
	settings := inv.Cluster.WithDefaults()
	if inv.Cluster.Kubeconfig != "" && inv.Cluster.Network.CNI == "" { // then it is whatever runs
		settings.Network.CNI = ""
	}
	cni := settings.Network.CNI
	if a, b, found := firstPair(inv.Hosts, ipOf, func(a, b inventory.Host) bool { return a.SSH.Port == b.SSH.Port || a.NodeIP != "" }); found {
		if cni != inventory.Bridge && cni != "" {
			warnings = append(warnings, fmt.Sprintf("%s and %s both have the address %s, so %s cannot carry traffic between sites: pods will reach only those of their own site",
				a, b, ipOf(a), map[inventory.CNI]string{inventory.Flannel: "Flannel", inventory.NoCNI: "a pod network that goes by the nodes' addresses"}[cni]))
		}
		if settings.OpenYurt == inventory.None {
			warnings = append(warnings, "without OpenYurt, Services and DNS will send a site's pods to other sites, which they cannot reach")
		} else if (settings.Raven == nil || !*settings.Raven) && (!a.CallHome || !b.CallHome) {
			warnings = append(warnings, "the masters cannot dial sites that reuse addresses, so kubectl logs and exec need cluster.raven: true")
		}
	}
	if cni != inventory.Bridge {
		return warnings
	}
	// The cloud's pods need each other for DNS and webhooks, and a pool's for its Services.
	scopeOf := func(h inventory.Host) string {
		if h.Role == inventory.Edge {
			return "the pool " + h.Pool
		}
		return "the cloud"
	}
	if a, b, found := firstPair(inv.Hosts, scopeOf, onDifferentNetworks); found {
		warnings = append(warnings, fmt.Sprintf("cni: bridge works only within one local network, and in %s, %s and %s seem to be on different ones", scopeOf(a), a, b))
	}
	return warnings
}

// ipOf returns the node's IP, or "" if the inventory does not show it.
func ipOf(h inventory.Host) string {
	if ip, err := netip.ParseAddr(cmp.Or(h.NodeIP, h.Address)); err == nil && ip.Is4() && !ip.IsLoopback() {
		return ip.String()
	}
	return ""
}

func onDifferentNetworks(a, b inventory.Host) bool {
	const widestNetwork = 16
	ipA, errA := netip.ParseAddr(ipOf(a))
	ipB, errB := netip.ParseAddr(ipOf(b))
	return (a.Site != b.Site && a.Site != "" && b.Site != "") || (ipOf(a) != "" && ipOf(a) == ipOf(b) && a.SSH.Jump != b.SSH.Jump) ||
		(errA == nil && errB == nil && !netip.PrefixFrom(ipA, widestNetwork).Contains(ipB))
}

// firstPair finds the first host that matches the first one with the same key.
func firstPair(hosts []inventory.Host, key func(inventory.Host) string, matches func(a, b inventory.Host) bool) (a, b inventory.Host, found bool) {
	firsts := map[string]inventory.Host{}
	for _, h := range hosts {
		first, seen := firsts[key(h)]
		if !seen {
			firsts[key(h)] = h
		} else if key(h) != "" && matches(first, h) {
			return first, h, true
		}
	}
	return a, b, false
}
