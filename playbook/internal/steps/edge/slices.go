package edge

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
)

// GuardHubs installs the policy against what crashes the hubs: a Service with a topology, and an endpoint without a node.
// A Service that has both already loses its topology, and keeps all its endpoints.
func GuardHubs() cluster.Step {
	return cluster.Step{
		Name: "guard-hubs",
		Check: func(c *cluster.Cluster) playbook.Change {
			facts := c.Facts.Services
			if len(facts.CrashingHubs) > 0 {
				return playbook.Change{Summary: "take " + describeCrashing(facts.CrashingHubs)}
			}
			return playbook.ChangeIf(c.KeepsServices() && facts.SlicePolicy != kube.Current, "refuse EndpointSlices that would crash them")
		},
		Apply: func(ctx context.Context, c *cluster.Cluster) error {
			// These go first: once the policy is there, a later run would not look at all slices.
			for _, service := range c.Facts.Services.CrashingHubs {
				if err := c.API().DropTopology(ctx, service); err != nil {
					return err
				}
				c.Warn("took %s", describeCrashing([]kube.Workload{service}))
			}
			if err := c.Own(ctx, func(owned *cluster.Owned) { owned.SlicePolicy = true }); err != nil {
				return err
			}
			return c.API().Apply(ctx, cluster.SlicePolicy())
		},
	}
}

func describeCrashing(services []kube.Workload) string {
	names := make([]string, len(services))
	for i, service := range services {
		names[i] = path.Join(service.Namespace, service.Name)
	}
	return fmt.Sprintf("%s off the Service %s: with an endpoint that has no nodeName, it crashes the hubs", kube.TopologyAnnotation, strings.Join(names, ", "))
}
