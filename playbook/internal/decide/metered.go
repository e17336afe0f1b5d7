package decide

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet"
	"github.com/yurtfleet/yurtfleet/playbook/internal/heartbeat"
)

// keepsMeteredNodes reports whether a metered Node stays so whatever the inventory says, as its host is not listed, selected or on.
func keepsMeteredNodes(s fleet.State) bool {
	inReach := sets.New(s.Hosts.Selected().Answered().Names()...)
	return slices.ContainsFunc(s.Nodes, func(object *corev1.Node) bool { return cluster.IsMetered(object) && !inReach.Has(object.Name) })
}

// warnOfShortGrace tells of masters that will not wait for the run's metered nodes.
func (r Request) warnOfShortGrace(s fleet.State, plan *Plan) {
	c, selected := s.Cluster, s.Hosts.Selected()
	if !selected.Any(func(h *fleet.Host) bool { return h.Host.Metered }) {
		return
	}
	const risk = "one lost heartbeat makes a metered node NotReady "
	configuresMasters := r.Command != Convert && len(selected.Masters()) > 0
	switch {
	case c.Spec.Foreign || c.Token() != nil:
		plan.warn(c, risk+"unless the controller manager has --%s=%s", cluster.GraceFlag, heartbeat.MeteredGrace)
	case !cluster.SuitsMeteredNodes(c.ControlPlane()):
		plan.warn(c, risk+"as your %s is less than %s", cluster.GraceFlag, heartbeat.MeteredGrace)
	case !configuresMasters && !cluster.SuitsMeteredNodes(c.RecordedControlPlane()):
		plan.warn(c, risk+"until an apply has selected the masters")
	}
}
