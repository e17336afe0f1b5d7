package cluster

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/heartbeat"
	"github.com/yurtfleet/yurtfleet/playbook/internal/overlay"
)

const (
	// MeteredLabel tells of a metered node also to a run whose inventory does not list it.
	MeteredLabel = "yurtfleet.io/metered"
	// GraceFlag is the controller manager's flag for how long it waits for a node's heartbeat.
	GraceFlag = "node-monitor-grace-period"

	progressFlag, olderProgressFlag = "watch-progress-notify-interval", "experimental-watch-progress-notify-interval"
	gatesFlag, costGate             = "feature-gates", "SizeBasedListCostEstimate"
)

// IsMetered reports whether an inventory has made the Node metered.
func IsMetered(object *corev1.Node) bool { return object.Labels[MeteredLabel] == "true" }

// withMeteredFlags has the masters wait longer for heartbeats and send less, if any node is metered. The user's own flags win.
func (c *Cluster) withMeteredFlags(settings inventory.ControlPlane) inventory.ControlPlane {
	if !c.KeepsMeteredNodes && !slices.ContainsFunc(c.Inventory.Hosts, func(h inventory.Host) bool { return h.Metered }) {
		return settings
	}
	settings.ControllerManager = overlay.Args(inventory.Args{
		GraceFlag: heartbeat.MeteredGrace.String(),
		// When one pod's readiness changes, every node is sent that whole slice.
		"max-endpoints-per-slice": "10",
	}, settings.ControllerManager)
	// Each of a node's watches gets a bookmark every minute, unless the API server's cache of that kind has stood still.
	// Two things move it on while nothing changes: etcd's reports of progress, and from 1.34 the gate's count of objects.
	if settings.Etcd[olderProgressFlag] == "" {
		settings.Etcd = overlay.Args(inventory.Args{progressFlag: "24h"}, settings.Etcd)
	}
	if gates := settings.APIServer[gatesFlag]; !artifact.IsOlder(c.Spec.Kubernetes, "1.34") && !strings.Contains(gates, costGate) {
		settings.APIServer = overlay.Args(settings.APIServer, inventory.Args{gatesFlag: strings.TrimSuffix(costGate+"=false,"+gates, ",")})
	}
	return settings
}

// EtcdFlags names the flags as this release's kubeadm does. It sets the interval of progress reports too, and etcd
// refuses to get that by both its names. The record has the newer one, so that it holds across an upgrade.
func (s Spec) EtcdFlags(args inventory.Args) inventory.Args {
	interval, isSet := args[progressFlag]
	if !isSet || (!artifact.IsOlder(s.Kubernetes, "1.34") && !artifact.IsOlder(s.EtcdTag, "3.6")) {
		return args
	}
	args = overlay.Args(inventory.Args{olderProgressFlag: interval}, args)
	delete(args, progressFlag)
	return args
}

// SuitsMeteredNodes reports whether masters with these settings keep a metered node Ready through a lost heartbeat.
func SuitsMeteredNodes(settings inventory.ControlPlane) bool {
	grace, _ := time.ParseDuration(settings.ControllerManager[GraceFlag]) // Kubernetes' default is too short
	return grace >= heartbeat.MeteredGrace
}
