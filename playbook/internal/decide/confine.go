package decide

import (
	"context"

	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet"
)

// forFleet is for steps that change what runs on every node. A confined run only says that it has left them.
func (r Request) forFleet(steps ...cluster.Step) []cluster.Step {
	return leaveIf(r.Confined, "it is for the whole fleet, so it is left for a run without --group, --host or --exclude", steps)
}

// forMasters is the same for steps that a selection with a master in it does take.
func (r Request) forMasters(s fleet.State, steps ...cluster.Step) []cluster.Step {
	return leaveIf(r.Confined && len(s.Hosts.Selected().Masters()) == 0, "it is left for a run that selects the masters", steps)
}

func leaveIf(leaves bool, why string, steps []cluster.Step) []cluster.Step {
	if !leaves {
		return steps
	}
	left := make([]cluster.Step, len(steps))
	for i, step := range steps {
		left[i] = cluster.Step{
			Name:    "leave " + step.Name,
			Passive: true,
			Check: func(c *cluster.Cluster) playbook.Change {
				return playbook.ChangeIf(step.Check(c).Summary != "", "%s", why)
			},
			Apply: func(_ context.Context, c *cluster.Cluster) error {
				c.Warn("%s has a change, but %s", step.Name, why)
				return nil
			},
		}
	}
	return left
}
