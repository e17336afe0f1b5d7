package decide_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/decide"
	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet/testdata/stub"
)

func TestTheMastersWaitWhileANodeStaysMetered(t *testing.T) {
	for hosts, waits := range map[string]bool{"m1=ours e1=ours": false, "m1=ours e1=ours,off": true, "m1=ours e1=ours,unselected": true} {
		f := running(t, hosts, inventory.Cluster{})
		f.Node("e1").Labels[cluster.MeteredLabel] = "true"
		var err error
		f.Cluster.Wanted, err = decide.Request{Command: decide.Apply}.Wanted(*f.State)
		require.NoError(t, err)
		assert.Equal(t, waits, cluster.SuitsMeteredNodes(f.Cluster.ControlPlane()), hosts)
	}
}

func TestMastersThatWillNotWaitAreWarnedOf(t *testing.T) {
	grace := func(value string) inventory.Cluster {
		return inventory.Cluster{ControlPlane: inventory.ControlPlane{ControllerManager: inventory.Args{cluster.GraceFlag: value}}}
	}
	for name, c := range map[string]struct {
		hosts, warning string
		asked          inventory.Cluster
		edit           func(*stub.Fleet)
	}{
		"they are configured":   {hosts: "m1=ours e1"},
		"they are not selected": {hosts: "m1=ours,unselected e1", warning: "until an apply has selected the masters"},
		"nor is the node":       {hosts: "m1=ours,unselected e1=unselected e2"},
		"a shorter grace":       {hosts: "m1=ours e1", asked: grace("60s"), warning: "is less than 1m15s"},
		"a longer one":          {hosts: "m1=ours e1", asked: grace("2m")},
		"a foreign cluster":     {hosts: "m1=inherited e1", edit: builtByOthers, warning: "--node-monitor-grace-period=1m15s"},
	} {
		t.Run(name, func(t *testing.T) {
			f := running(t, c.hosts, c.asked, c.edit)
			f.Host("e1").Host.Metered = true
			plan, err := decide.Request{Command: decide.Apply}.Risks(*f.State)
			require.NoError(t, err)
			expectWarning(t, plan, c.warning)
		})
	}
}
