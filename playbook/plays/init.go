package plays

import (
	"context"
	"slices"

	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/host"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/kubeadm"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/network"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/openyurt"
)

// Init is Apply for the selected masters alone.
func Init(ctx context.Context, options Options) (Summary, error) {
	return run(options, func(f *fleet) error {
		if err := f.narrow(isMaster, "init is for masters, and none is selected"); err != nil {
			return err
		}
		return f.converge(ctx, mayBuild)
	})
}

// gates are where hosts wait for the cluster.
type gates struct {
	controlPlane, network, openYurt *playbook.Gate
}

// masterSteps has kubeadm's init or its join in the middle.
func masterSteps(g gates, becomeMaster node.Step) []node.Step {
	return slices.Concat(prepareSteps(), []node.Step{
		becomeMaster,
		kubeadm.Register(),
		kubeadm.Label(),
		network.AwaitPodRange(),
		network.StartBridge(),
		kubeadm.AwaitReady(g.network),
		host.DropUploads(),
	})
}

func clusterSteps(g gates) []cluster.Step {
	return []cluster.Step{
		network.InstallFlannel(g.controlPlane, g.network),
		openyurt.InstallManager(),
		openyurt.AwaitManager(),
		openyurt.InstallHubChart(),
		openyurt.CreatePools(g.openYurt),
		kubeadm.AwaitDNS(),
	}
}
