package host

import (
	"fmt"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
)

// Claim writes down which node the host is.
func Claim() node.Step {
	return node.Ensure("claim-host", func(n *node.Node) node.Resource {
		return node.Group{
			node.Mark{Key: node.MarkName, Value: n.Name},
			node.Mark{Key: node.MarkRole, Value: string(n.Host.Role)},
		}
	})
}

// PrepareKernel loads the modules and sets the sysctls that pod networks need, also for later boots.
func PrepareKernel() node.Step {
	return node.Ensure("prepare-kernel", func(n *node.Node) node.Resource {
		keys := []string{"net/ipv4/ip_forward", "net/bridge/bridge-nf-call-iptables"}
		if n.NeedsHub() && n.Host.Role == inventory.Edge {
			// The hub binds the node's IP, and must start on a boot that has no address yet.
			keys = append(keys, "net/ipv4/ip_nonlocal_bind")
		}
		const header = "# Written by yurtfleet.\n"
		settings := node.Group{node.File{Path: "/etc/modules-load.d/yurtfleet.conf", Content: header + "overlay\nbr_netfilter\n"}}
		persisted := header
		for _, key := range keys {
			settings = append(settings, node.Sysctl{Key: key, Value: "1"})
			persisted += key + " = 1\n"
		}
		settings = append(settings, node.File{Path: "/etc/sysctl.d/99-yurtfleet.conf", Content: persisted})
		return node.Prepared{By: node.Call("load_modules"), Resource: settings}
	})
}

// MapAPIName points the cluster's made-up API name at the masters, unless there is a load balancer.
func MapAPIName() node.Step {
	return node.Ensure("map-api-name", func(n *node.Node) node.Resource {
		if n.Cluster.Spec.Endpoint != "" {
			return nil
		}
		var block node.HostsBlock
		for _, ip := range n.Cluster.MasterIPs(n.Name, n.Host.Role) {
			block = append(block, fmt.Sprintf("%s %s", ip, n.Cluster.Spec.APIName()))
		}
		return block
	})
}
