package cluster

import (
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/overlay"
)

// largeAbove is the most nodes that yurt-manager's own defaults are left for. docs/scale.md has the measurements.
const largeAbove = 200

// SizedFor returns the spec for a cluster of that many nodes. One that is large stays so, as a run may see only a part of the fleet.
func (s Spec) SizedFor(nodes int) Spec {
	s.Large = s.Large || nodes > largeAbove
	return s
}

// withRateFlags lets the controllers keep up when hundreds of nodes join, go offline or come back. In a cluster of
// any size, it also has a controller manager at work 1 s after it is elected, instead of 5. The user's own flags win.
func withRateFlags(settings inventory.ControlPlane) inventory.ControlPlane {
	settings.ControllerManager = overlay.Args(inventory.Args{"kube-api-qps": "100", "kube-api-burst": "150"}, settings.ControllerManager)
	return settings
}

// SizedManagerValues returns values for yurt-manager's chart on top of those for the cluster's size.
// It caches every Node and pod, and in a large cluster would outgrow the chart's limit.
func SizedManagerValues(large bool, values inventory.Overlay) inventory.Overlay {
	if !large {
		return values
	}
	return overlay.Merge(inventory.Overlay{"resources": inventory.Overlay{"limits": inventory.Overlay{"memory": "4Gi"}}}, values)
}

// WantsLargeManager reports whether yurt-manager is to have a large cluster's values. A foreign cluster has no Spec in its record to remember that.
func (c *Cluster) WantsLargeManager() bool { return c.Spec.Large || c.Owned().ManagerLarge }

// ManagerValuesDiff returns the user's values over those for the size: as yurt-manager has them, and as it is to.
func (c *Cluster) ManagerValuesDiff() (recorded, wanted string) {
	owned := c.Owned()
	return overlay.YAML(SizedManagerValues(owned.ManagerLarge, owned.ManagerValues)), overlay.YAML(SizedManagerValues(c.WantsLargeManager(), c.ManagerValues))
}
