package openyurt

import (
	"context"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/resource"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
	"github.com/yurtfleet/yurtfleet/templates"
)

// RouteKubelet makes the kubelet reach the API through the hub.
func RouteKubelet() node.Step {
	step := node.Ensure(routeKubeletStep, func(n *node.Node) resource.Resource {
		if !n.NeedsHub() {
			return nil
		}
		config := resource.File{Path: hubKubeconfig, Content: templates.Render("configs/hub-kubelet.conf", nil)}
		flags := resource.File{Path: flagsFile, Content: routedFlags(flagsOf(n), n.RegistrationLabels())}
		if n.IsInherited() {
			return kubeletWith(n, script.ThroughHub, config, flags)
		}
		kept := []resource.FileWithReference{resource.FileWithReference(config), resource.FileWithReference(flags)}
		if n.KeepsKubernetes() && kept[0].HasCurrentReference(&n.Facts) && kept[1].HasCurrentReference(&n.Facts) { // install-kubelet has mended any drift
			return nil
		}
		return kubeletWith(n, script.ThroughHub, kept[0], kept[1])
	})
	change := &routeChange{to: script.ThroughHub}
	step.Apply = change.withAPICheck(step.Apply)
	// Whatever has started meanwhile was told the address of a hub that is gone again.
	step.Undo = func(ctx context.Context, n *node.Node) error {
		if !change.begun {
			return nil
		}
		return reroute(ctx, n, script.Direct, everyPod)
	}
	return step
}

// UnrouteKubelet has the kubelet reach the API by itself again. A kubelet that cannot is put back.
func UnrouteKubelet() node.Step {
	step := node.Ensure(unrouteKubeletStep, func(n *node.Node) resource.Resource {
		if !isRouted(n.Facts.LiveKubeletFlags) && !isRouted(flagsOf(n)) {
			return nil
		}
		flags := resource.File{Path: flagsFile, Content: unroutedFlags(flagsOf(n))}
		var file resource.Resource = resource.FileWithReference(flags)
		if n.IsInherited() {
			file = flags
		}
		return resource.Group{resource.RoutedMark(false), kubeletWith(n, script.Direct, file)}
	})
	step.Commit, step.Apply = true, (&routeChange{to: script.Direct}).withAPICheck(step.Apply)
	return step
}

// flagsOf returns the kubelet's flags file: our reference copy or, on an inherited node, the file itself.
func flagsOf(n *node.Node) string {
	if n.IsInherited() {
		return n.Facts.LiveKubeletFlags
	}
	return n.Facts.KubeletFlags
}

func kubeletWith(n *node.Node, route script.Route, files ...resource.Resource) resource.Resource {
	return resource.Service{Unit: node.KubeletUnit, Parts: files, Verify: script.KubeletUses(n.Cluster.ReadyTimeout, route)}
}

// RouteSystemPods restarts kube-proxy and the CNI's pod on a node that is joining, if they were quick enough to start
// with the API server's own address. Only what passes through the hub is cached for an offline boot.
func RouteSystemPods() node.Step {
	return node.Step{
		Name: routeSystemPodsStep,
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(needsRestarts(n) && !n.WasNode(), "restart any that have started without the hub")
		},
		Apply: func(ctx context.Context, n *node.Node) error {
			direct, err := n.Query(ctx, script.DirectContainers(n.Runtime().Socket))
			if err == nil && len(direct) > 0 {
				err = n.WithAPI(ctx, func(api *kube.Client) error { return api.RestartHostDaemons(ctx, n.Name) })
			}
			if err != nil {
				return err
			}
			return markRouted(ctx, n)
		},
	}
}

func needsRestarts(n *node.Node) bool {
	return n.NeedsHub() && !n.Facts.Journal.Marks.Routed
}

func markRouted(ctx context.Context, n *node.Node) error {
	return n.Converge(ctx, resource.RoutedMark(true))
}
