package plays

import (
	"context"
	"errors"
	"slices"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/containerd"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/edge"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/host"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/keeper"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/kubeadm"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/openyurt"
)

// DefaultConversionBatch is how many running nodes are converted or reverted at a time, unless Options.Serial says.
const DefaultConversionBatch = 5

var errOperator = errors.New("the cluster has a YurtCluster resource, and its operator decides which nodes are converted\nhint: edit that resource, or delete it")

// Convert installs OpenYurt if the cluster lacks it, and makes the selected workers its nodes, with their pods in place.
func Convert(ctx context.Context, options Options) (Summary, error) {
	return run(options, func(f *fleet) error {
		f.cluster.Converts, f.cluster.InPlace = true, true
		f.selectOnly(isWorker)
		c := convergence{fleet: f}
		if err := c.lookAround(ctx); err != nil {
			return err
		}
		if f.cluster.LeavesNodesToOperator() {
			return UsageError{errOperator}
		}
		for _, h := range where(f.hosts, isMember) { // yurt-manager runs on them
			h.selected = f.cluster.OwnsManager() && len(h.MissingImages()) > 0
		}
		return c.carryOut(ctx)
	})
}

// conversionSteps are those of a join that concern OpenYurt.
func conversionSteps(g gates) []node.Step {
	return slices.Concat(
		ifOursToChange(host.Claim(), host.LendCrictl(), containerd.ImportImages()),
		node.When(hasOwnKeeper, keeper.Start()),
		[]node.Step{openyurt.StageHub(), openyurt.CheckPool(g.openYurt)},
		hubSteps(),
		node.When((*node.Node).NeedsHub, kubeadm.AwaitReady(nil)),
		[]node.Step{openyurt.MoveToPool(), commitAfter(openyurt.GrantAutonomy()), openyurt.RestartContainers(), edge.AwaitDNS()},
	)
}

// hasOwnKeeper is true for an edge node that we joined, whose keeper may be older than the hub that it is to look after.
// The operator lacks that node's settings, and leaves it to apply.
func hasOwnKeeper(n *node.Node) bool {
	return n.NeedsHub() && n.Host.Role == inventory.Edge && !n.IsInherited() && !n.Cluster.IsOperator
}

// hubSteps takes others while the hub is starting.
func hubSteps(meanwhile ...node.Step) []node.Step {
	return slices.Concat([]node.Step{openyurt.StartHub()}, meanwhile, []node.Step{openyurt.AwaitHub(), openyurt.RouteKubelet()})
}

func openYurtSteps(g gates) []cluster.Step {
	return []cluster.Step{
		edge.ConfineNodes(), edge.GuardHubs(), edge.InstallDNS(),
		openyurt.InstallManager(), openyurt.AwaitManager(), openyurt.HeedReadiness(),
		openyurt.InstallHubChart(), openyurt.CreatePools(g.openYurt),
	}
}
