package keeper

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
)

// yurthub's own defaults.
const (
	hubCache         = "/etc/kubernetes/cache"
	beatSeconds      = 10
	healthyThreshold = 2
)

// holdVariables returns the settings that tell an edge node's keeper where the hub's cache is, and how its heartbeats go.
func holdVariables(name string, hubArgs inventory.Args, servers string) []string {
	number := func(flag string, fallback int) int {
		value, _ := strconv.Atoi(hubArgs[flag]) // the hub refuses one that is no number
		return cmp.Or(value, fallback)
	}
	// The hub tries its servers in turn, and counts the answers of each apart.
	serverCount := strings.Count(cmp.Or(hubArgs["server-addr"], servers), ",") + 1
	beatsToRecover := (number("heartbeat-healthy-threshold", healthyThreshold)-1)*serverCount + 1
	return []string{
		"NODE_NAME=" + name,
		"HUB_CACHE=" + cmp.Or(hubArgs["disk-cache-path"], hubCache),
		"BEAT_SECONDS=" + strconv.Itoa(number("heartbeat-interval-seconds", beatSeconds)),
		"BEATS_TO_RECOVER=" + strconv.Itoa(beatsToRecover),
	}
}

// HubServers lists the API servers for the node's hub. An inherited node's hub uses its kubelet's server, which is known to work.
func HubServers(n *node.Node) string {
	if n.IsInherited() && n.Facts.KubeletServer != "" {
		return n.Facts.KubeletServer
	}
	return strings.Join(n.Cluster.ServerURLs(n.Host.Role), ",")
}
