// Package network has the steps that give pods a network.
package network

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/resource"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/keeper"
	"github.com/yurtfleet/yurtfleet/templates"
)

const (
	pluginFolder = "/opt/cni/bin"
	// stableIPAM lets an edge node's pods keep their addresses over a reboot.
	stableIPAM = "yurtfleet-ipam"
)

// conflist is the data of the templates of that name.
type conflist struct{ IPAM, Range string }

// InstallPlugins installs the CNI plugins that every network builds on.
func InstallPlugins() node.Step {
	return node.Ensure("install-cni-plugins", func(n *node.Node) resource.Resource {
		plugins := n.Binaries(pluginFolder, n.Release().CNIPlugins(n.Arch()))
		if n.Host.Role == inventory.Edge {
			plugins = append(plugins, resource.File{Path: pluginFolder + "/" + stableIPAM, Content: templates.Render("units/yurtfleet-ipam.sh", nil), Executable: true})
		}
		return plugins
	})
}

// AwaitPodRange waits for the control plane to give the node its share of the pod range.
func AwaitPodRange() node.Step {
	return node.Step{
		Name:    "await-pod-range",
		Passive: true,
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(n.Cluster.Spec.CNI == inventory.Bridge && podRange(n.Object()) == "", "wait for a pod range")
		},
		Apply: func(ctx context.Context, n *node.Node) error {
			return n.Cluster.Within(ctx, "the node to get a share of "+n.Cluster.Spec.PodCIDR, func(ctx context.Context) error {
				return n.Cluster.API().Nodes.Await(ctx, n.Name, func(object *corev1.Node) bool { return podRange(object) != "" })
			})
		},
	}
}

func podRange(object *corev1.Node) string {
	if object == nil {
		return ""
	}
	return object.Spec.PodCIDR
}

type bridgeUnit struct{ Script, Interface, PodCIDR string }

// StartBridge sets up the network that needs no image, for hosts on one subnet.
func StartBridge() node.Step {
	return node.Ensure("start-bridge", func(n *node.Node) resource.Resource {
		if n.Cluster.Spec.CNI != inventory.Bridge {
			return nil
		}
		const name = "yurtfleet-bridge.service"
		address, _ := n.Address() // preflight found it
		unit := bridgeUnit{Script: "/usr/local/lib/yurtfleet/bridge.sh", Interface: address.Interface, PodCIDR: n.Cluster.Spec.PodCIDR}
		config := conflist{IPAM: "host-local", Range: cmp.Or(podRange(n.Object()), "(known after the join)")}
		if n.Host.Role == inventory.Edge {
			config.IPAM = stableIPAM
		}
		return resource.Group{
			resource.Service{
				Unit: name,
				Claims: []script.Line{
					script.ClaimRoute(unit.PodCIDR),
					script.ClaimSysctl("net/ipv4/conf/" + unit.Interface + "/proxy_arp"),
					script.ClaimSysctl("net/ipv4/neigh/" + unit.Interface + "/proxy_delay"),
				},
				Parts: resource.Group{
					resource.File{Path: unit.Script, Content: templates.Render("units/yurtfleet-bridge.sh", keeper.Library())},
					resource.File{Path: "/etc/systemd/system/" + name, Content: templates.Render("units/"+name, unit)},
				},
			},
			resource.File{Path: "/etc/cni/net.d/10-yurtfleet.conflist", Content: templates.Render("configs/bridge.conflist", config)},
		}
	})
}
