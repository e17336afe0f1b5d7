package openyurt

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/claimed"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/heartbeat"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/overlay"
	"github.com/yurtfleet/yurtfleet/playbook/internal/resource"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/keeper"
	"github.com/yurtfleet/yurtfleet/templates"
)

// hubUnit is the data of units/yurthub.service.
type hubUnit struct {
	Flags  []string
	Keeper string
	// BootsOffline is true if the hub must start before the node has its address.
	BootsOffline bool
	Pace         heartbeat.Pace
}

// StageHub uploads yurthub ahead of the join.
func StageHub() node.Step { return node.Stage("upload-hub", hub) }

// StartHub runs yurthub, now and at every boot.
func StartHub() node.Step { return node.Ensure(startHubStep, hub) }

func hub(n *node.Node) resource.Resource {
	if !n.NeedsHub() {
		return nil
	}
	unit := hubUnit{Flags: hubFlags(n), Keeper: keeper.Script, BootsOffline: n.Host.Role == inventory.Edge, Pace: heartbeat.Of(n.Host)}
	// A hub would trust the certificates and the cache that an earlier cluster left here.
	emptied := claimed.HubTrees()
	if n.HasForeignHub() { // whose drop-in would override our command
		emptied = append(emptied, claimed.HubDropIns)
	}
	var keeperService resource.Resource
	if n.IsInherited() {
		keeperService = keeper.Service(n)
	}
	return resource.Group{n.VersionMark(facts.MarkHub), keeperService, resource.Service{
		Unit: node.HubUnit, Verify: script.HastenHub(),
		Claims: append(script.Each(script.ClaimFresh, emptied...),
			script.ClaimLink(claimed.HubLink), script.ClaimSysctl("net/ipv4/ip_nonlocal_bind")),
		Parts: resource.Group{
			n.Binaries("/usr/local/bin", n.Hub()),
			resource.File{Path: "/etc/systemd/system/" + node.HubUnit, Content: templates.Render("units/"+node.HubUnit, unit)},
		},
	}}
}

func hubFlags(n *node.Node) []string {
	args := inventory.Args{
		"node-name":      n.Name,
		"node-ip":        n.JoinedIP(), // or it needs a default route to start
		"nodepool-name":  n.Host.Pool,
		"working-mode":   string(n.Host.Role),
		"server-addr":    keeper.HubServers(n),
		"bootstrap-mode": "kubeletcertificate",
		"bind-address":   "127.0.0.1",
		"namespace":      n.Cluster.Found.Manager.Namespace,
		"profiling":      "false",
		"v":              "2",
	}
	maps.Copy(args, heartbeat.HubArgs(n.Host))
	return overlay.Flags(args)
}

// RenewHubCertificate has yurt-manager sign a new certificate for the hub.
func RenewHubCertificate() node.Step {
	return node.Step{
		Name: renewHubStep,
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(n.HasOurHub(), "restart yurthub without it")
		},
		Apply: func(ctx context.Context, n *node.Node) error {
			return n.Change(ctx, script.RenewHubCertificate(), script.AwaitHub(n.Cluster.ReadyTimeout))
		},
	}
}

// AwaitHub waits until the hub serves, before the kubelet is routed through it.
func AwaitHub() node.Step {
	return node.Step{
		Name:    "await-hub",
		Passive: true,
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(n.NeedsHub() && n.Touched(), "wait for yurthub")
		},
		Apply: func(ctx context.Context, n *node.Node) error {
			err := n.RunOnce(ctx, script.AwaitHub(n.Cluster.ReadyTimeout))
			if err == nil {
				return nil
			}
			if pending, _ := n.Cluster.API().PendingCSRs(ctx, n.Name); len(pending) > 0 { // only to improve the error
				return hint.Add(fmt.Errorf("%w\nits certificate request %s is still pending", err, strings.Join(pending, ", ")),
					"yurt-manager approves it; see: yurtfleet tunnel -- kubectl -n kube-system logs deploy/yurt-manager")
			}
			return err
		},
	}
}
