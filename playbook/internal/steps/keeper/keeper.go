// Package keeper installs the small service that looks after a node between runs.
package keeper

import (
	"cmp"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/claimed"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/resource"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
	"github.com/yurtfleet/yurtfleet/templates"
)

const (
	// Script is the keeper itself.
	Script = "/usr/local/lib/yurtfleet/keeper.sh"
	// APIHosts is its copy of our block in /etc/hosts.
	APIHosts = "/usr/local/lib/yurtfleet/api-hosts"

	unitName = "yurtfleet-keeper.service"
)

// unit is the data of units/yurtfleet-keeper.service.
type unit struct {
	Script      string
	Environment []string
}

// Start runs the keeper on a node that we set up. An inherited node gets and loses it with its hub.
func Start() node.Step { return node.Ensure("start-keeper", Service) }

// Service returns the keeper's unit and script for the node.
func Service(n *node.Node) resource.Resource {
	return resource.Prepared{By: script.ClaimNewTree(claimed.KeeperFolder), Resource: resource.Service{
		Unit: unitName, Claims: []script.Line{script.ClaimKeeperRules()},
		Parts: resource.Group{
			resource.File{Path: Script, Content: program()},
			resource.File{Path: "/etc/systemd/system/" + unitName, Content: templates.Render("units/"+unitName, unit{Script: Script, Environment: environment(n)})},
		},
	}}
}

// Library returns the shell functions that the keeper shares with the bridge's loop.
func Library() string {
	return templates.Render("units/yurtfleet-idle.sh", nil) + "\n" + templates.Render("units/yurtfleet-filter.sh", nil)
}

func program() string {
	return templates.Render("units/yurtfleet-keeper.sh", struct{ Library, Hold string }{Library(), templates.Render("units/yurtfleet-keeper-hold.sh", nil)})
}

func environment(n *node.Node) []string {
	variables := []string{"RESOLV_CONF=" + n.Facts.ResolvConf, "CRI_SOCKET=" + n.Runtime().Socket}
	if !n.IsInherited() {
		variables = append(variables, "API_HOSTS="+APIHosts, "JOINED_IP="+n.JoinedIP(), "SERVICE_CIDR="+n.Cluster.Spec.ServiceCIDR)
	}
	if address, _ := n.Address(); n.FollowsDHCP() { // preflight found it
		variables = append(variables, "INTERFACE="+cmp.Or(n.Facts.Journal.Marks.Interface, address.Interface))
	}
	if n.Host.Role == inventory.Edge {
		variables = append(variables, "CLUSTER_DNS="+n.Cluster.Spec.DNSAddress())
		variables = append(variables, holdVariables(n.Name, n.Host, HubServers(n))...)
	}
	// Also once Raven is off: a run that broke off may have left its server, and an API server that needs the keeper's file.
	if n.IsMaster() && (n.Cluster.Spec.Raven != "" || n.Facts.Journal.Marks.Raven != "") {
		variables = append(variables, "RAVEN_DNS="+cluster.RavenDNS)
	}
	return variables
}
