package callhome

import (
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/resource"
	"github.com/yurtfleet/yurtfleet/templates"
)

// RouteKubelets leads a master's API server through its relay to the kubelets. Unlike the relay, this is a part of the node.
func RouteKubelets() node.Step {
	const unit, program = "yurtfleet-kubelets.service", "/usr/local/lib/yurtfleet/kubelets.sh"
	return node.Ensure("route-kubelets", func(n *node.Node) resource.Resource {
		if !n.IsMaster() || !n.Cluster.RoutesThroughRelays() {
			return nil
		}
		data := struct {
			Script string
			Raven  bool
		}{program, n.Cluster.Spec.Raven != ""}
		return resource.Service{Unit: unit, Parts: resource.Group{
			resource.File{Path: program, Content: templates.Render("units/yurtfleet-kubelets.sh", nil)},
			resource.File{Path: unitFolder + unit, Content: templates.Render("units/"+unit, data)},
		}}
	})
}
