// Package host has the steps that concern the machine rather than Kubernetes.
package host

import (
	"context"
	"fmt"
	"strings"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/resource"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/keeper"
	"github.com/yurtfleet/yurtfleet/templates"
)

// Claim records the host's name, role and cluster in its journal.
func Claim() node.Step {
	return node.Ensure("claim-host", func(n *node.Node) resource.Resource {
		clusterName := n.Cluster.Spec.Name
		if n.Cluster.Spec.Foreign { // kubeadm calls nearly all clusters the same
			clusterName = n.Cluster.Name
		}
		return resource.Group{
			resource.Mark{Key: facts.MarkName, Value: n.Name},
			resource.Mark{Key: facts.MarkRole, Value: string(n.Host.Role)},
			resource.Mark{Key: facts.MarkClusterName, Value: clusterName},
		}
	})
}

// PrepareKernel loads the modules and sets the sysctls that pod networks need, also for later boots.
func PrepareKernel() node.Step {
	return node.Ensure("prepare-kernel", func(n *node.Node) resource.Resource { return resource.Group{modules(n), sysctls()} })
}

const header = "# Written by yurtfleet.\n"

func modules(n *node.Node) resource.Resource {
	var loaded resource.Group
	persisted := header
	for _, name := range n.NeededModules() {
		loaded = append(loaded, resource.Module(name))
		persisted += name + "\n"
	}
	return append(loaded, resource.File{Path: "/etc/modules-load.d/yurtfleet.conf", Content: persisted})
}

func sysctls() resource.Resource {
	const forward, file, unit = "net/ipv4/ip_forward", "/etc/sysctl.d/99-yurtfleet.conf", "yurtfleet-sysctl.service"
	const bridged = "net/bridge/bridge-nf-call-iptables"
	settings := resource.Group{
		resource.Prepared{By: script.ClaimForwarding(), Resource: resource.Sysctl{Key: forward, Value: "1"}},
		resource.Sysctl{Key: bridged, Value: "1"},
	}
	persisted := header + forward + " = 1\n" + bridged + " = 1\n"
	// No file name is sure to sort last, so a unit applies ours once more.
	return append(settings, resource.File{Path: file, Content: persisted}, resource.Service{Unit: unit, Parts: resource.Group{
		resource.File{Path: "/etc/systemd/system/" + unit, Content: templates.Render("units/"+unit, file)},
	}})
}

// DisableSwap turns swap off, also for later boots, unless the inventory keeps it.
func DisableSwap() node.Step {
	return node.Ensure("disable-swap", func(n *node.Node) resource.Resource {
		if n.Host.Swap == inventory.SwapKeep {
			return resource.SwapAllowed{}
		}
		return resource.SwapOff{}
	})
}

// OpenPorts lets the cluster's traffic through firewalld or ufw, if the inventory says so.
func OpenPorts() node.Step {
	return node.Ensure("open-ports", func(n *node.Node) resource.Resource {
		if n.Host.Firewall != inventory.FirewallOpen {
			return nil
		}
		return n.MissingRules()
	})
}

// MapAPIName points the cluster's made-up API name at the masters, unless there is a load balancer.
func MapAPIName() node.Step {
	step := node.Ensure("map-api-name", func(n *node.Node) resource.Resource {
		if n.Cluster.Spec.Endpoint != "" {
			return nil
		}
		var block resource.HostsBlock
		for _, ip := range n.Cluster.MasterIPs(n.Name, n.Host.Role) {
			block = append(block, fmt.Sprintf("%s %s", ip, n.Cluster.Spec.APIName()))
		}
		return resource.Group{block, resource.File{Path: keeper.APIHosts, Content: strings.Join(block, "\n") + "\n"}}
	})
	write := step.Apply
	step.Apply = func(ctx context.Context, n *node.Node) error {
		if err := write(ctx, n); err != nil || !n.WasNode() || n.IsMaster() || n.Facts.HasHubUnit || n.Cluster.Token() != nil {
			return err
		}
		// Its pod has a copy of the file.
		return n.Cluster.API().RestartDaemonOn(ctx, cluster.Proxy(), n.Name)
	}
	return step
}
