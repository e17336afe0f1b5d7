package inventory

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// kubeadm's bounds on the ranges.
const (
	smallestRange       = 28
	largestServiceRange = 12
	maxNodeBits         = 16
)

func parseRange(text string, shortestMask int) (string, error) {
	if strings.Contains(text, ":") {
		return "", invalid(text, "an IPv4 range", "the cluster's network is IPv4 only: IPv6 and dual stack are not supported")
	}
	prefix, err := netip.ParsePrefix(text)
	switch {
	case err != nil:
		return "", invalid(text, "an IPv4 range", "write an address and a mask size, as in 10.244.0.0/16")
	case prefix.Bits() > smallestRange:
		return "", hinted(text+" is too small", "the smallest range is a /%d", smallestRange)
	case prefix.Bits() < shortestMask:
		return "", hinted(text+" is too large", "the largest range here is a /%d", shortestMask)
	case prefix != prefix.Masked():
		return "", invalid(text, "the start of a range", "did you mean %s?", prefix.Masked())
	}
	return prefix.String(), nil
}

func parsePodCIDR(text string) (string, error)     { return parseRange(text, 1) }
func parseServiceCIDR(text string) (string, error) { return parseRange(text, largestServiceRange) }

// addressConflict is a host's address inside one of the cluster's ranges.
type addressConflict struct {
	error
	host int // position in Inventory.Hosts
}

// clusterRange is the pod or the service range. An unknown one has an invalid prefix, which overlaps nothing.
type clusterRange struct {
	netip.Prefix
	label string
}

func newClusterRange(key, stated, effective string) clusterRange {
	prefix, _ := netip.ParsePrefix(effective)
	if stated == "" {
		key = "the default " + key
	}
	return clusterRange{prefix, key + " " + effective}
}

// checkRanges compares the ranges with each other and with the hosts. Defaults count only
// if this inventory could create the cluster: otherwise an omitted range is whatever runs.
func (inv *Inventory) checkRanges() []error {
	stated, network := inv.Cluster.Network, inv.Cluster.Network
	if inv.Cluster.Kubeconfig == "" && slices.ContainsFunc(inv.Hosts, func(h Host) bool { return h.Role == Master }) {
		network = inv.Cluster.WithDefaults().Network
	}
	pods := newClusterRange("podCIDR", stated.PodCIDR, network.PodCIDR)
	services := newClusterRange("serviceCIDR", stated.ServiceCIDR, network.ServiceCIDR)

	var errs []error
	if pods.Overlaps(services.Prefix) {
		errs = append(errs, hinted(pods.label+" overlaps "+services.label, "give podCIDR and serviceCIDR separate ranges"))
	}
	if pods.IsValid() && network.NodeMaskSize != 0 {
		if err := checkCapacity(pods, network.NodeMaskSize, len(inv.Hosts)); err != nil {
			errs = append(errs, err)
		}
	}
	for i, h := range inv.Hosts {
		for _, address := range []string{h.NodeIP, h.AdvertiseAddress} {
			ip, _ := netip.ParseAddr(address)
			for _, r := range []clusterRange{pods, services} {
				if r.Contains(ip) {
					cause := fmt.Sprintf("the address %s of %s is inside %s", address, h, r.label)
					errs = append(errs, &addressConflict{hinted(cause,
						"under cluster.network, choose a range that no host's network uses"), i})
				}
			}
		}
	}
	return errs
}

func checkCapacity(pods clusterRange, maskSize, hosts int) error {
	switch bits := maskSize - pods.Bits(); {
	case bits < 0:
		return hinted(fmt.Sprintf("%s is smaller than one node's /%d", pods.label, maskSize), "widen podCIDR or raise nodeMaskSize")
	case bits > maxNodeBits:
		return hinted(fmt.Sprintf("%s splits into too many /%d node ranges", pods.label, maskSize),
			"nodeMaskSize can be at most %d here", pods.Bits()+maxNodeBits)
	case hosts > 1<<bits:
		cause := fmt.Sprintf("%s holds %d nodes with a /%d each, but there are %d hosts", pods.label, 1<<bits, maskSize, hosts)
		return hinted(cause, "under cluster.network, widen podCIDR or raise nodeMaskSize")
	}
	return nil
}
