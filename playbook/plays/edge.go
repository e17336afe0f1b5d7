package plays

import (
	"context"
	"slices"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/edge"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/raven"
)

// edgeSteps come after the hosts', as they go by the Nodes that there are then.
func (c *convergence) edgeSteps() []cluster.Step {
	awaited := where(c.selected(), func(h *machine) bool {
		return hasChanged(h) || (h.summary.Result == playbook.OK && raven.Restarts(c.cluster))
	})
	return []cluster.Step{edge.UpgradeDNS(), raven.Remove(), raven.Install(), raven.Arrange(), raven.Await(names(awaited))}
}

func hasChanged(h *machine) bool { return h.summary.Result == playbook.Changed }

func (c *convergence) connectEdge(ctx context.Context) error {
	if !c.cluster.KeepsEdge() || c.cluster.API() == nil || ctx.Err() != nil {
		return nil //nolint:nilerr // the run reports its own interruption
	}
	if c.cluster.Spec.Raven != "" && !c.cluster.Facts.Edge.HasRavenChart && !c.mastersAreReadyForRaven() {
		c.warn(c.cluster, "Raven is left for a run of apply that gets through on all masters")
		return nil
	}
	return c.walkCluster(ctx, c.edgeSteps(), !slices.ContainsFunc(c.selected(), hasChanged))
}

// mastersAreReadyForRaven is false if any might not have closed the ports that Raven's server would open.
func (c *convergence) mastersAreReadyForRaven() bool {
	for _, object := range c.cluster.Nodes() {
		if kube.IsMaster(object) && !slices.ContainsFunc(c.masters(), func(h *machine) bool {
			return h.Name == object.Name && h.isDone() && h.Facts.Journal.Marks.Raven != ""
		}) {
			return false
		}
	}
	return true
}
