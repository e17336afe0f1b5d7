package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/yurtfleet/yurtfleet/inventory"
)

func TestOnlyMeteredNodesChangeTheMasters(t *testing.T) {
	type args = inventory.Args
	settingsFor := func(metered bool, kubernetes string, users inventory.ControlPlane) inventory.ControlPlane {
		c := New(&inventory.Inventory{Hosts: []inventory.Host{{}, {Metered: metered}}}, 0)
		c.Spec.Kubernetes = kubernetes
		return c.withMeteredFlags(users)
	}
	assert.Zero(t, settingsFor(false, "1.34.3", inventory.ControlPlane{}))
	assert.Equal(t, inventory.ControlPlane{
		ControllerManager: args{GraceFlag: "1m15s", "max-endpoints-per-slice": "10"},
		Etcd:              args{progressFlag: "24h"},
		APIServer:         args{"feature-gates": "SizeBasedListCostEstimate=false"},
	}, settingsFor(true, "1.34.3", inventory.ControlPlane{}))
	assert.Empty(t, settingsFor(true, "1.33.4", inventory.ControlPlane{}).APIServer, "it would refuse a gate that it does not know")
	assert.Equal(t, args{"feature-gates": "SizeBasedListCostEstimate=false,Theirs=true"},
		settingsFor(true, "1.34.3", inventory.ControlPlane{APIServer: args{"feature-gates": "Theirs=true"}}).APIServer)

	for _, flag := range []string{progressFlag, olderProgressFlag} {
		users := inventory.ControlPlane{
			ControllerManager: args{GraceFlag: "2m", "max-endpoints-per-slice": "50"},
			Etcd:              args{flag: "5s"},
			APIServer:         args{"feature-gates": "SizeBasedListCostEstimate=true"},
		}
		assert.Equal(t, users, settingsFor(true, "1.34.3", users))
	}
}

func TestEtcdGetsItsIntervalByKubeadmsName(t *testing.T) {
	for spec, flag := range map[Spec]string{
		{Kubernetes: "1.33.4", EtcdTag: "3.5.24-0"}: olderProgressFlag,
		{Kubernetes: "1.33.4", EtcdTag: "3.6.5-0"}:  olderProgressFlag,
		{Kubernetes: "1.34.0", EtcdTag: "3.5.24-0"}: olderProgressFlag,
		{Kubernetes: "1.34.0", EtcdTag: "3.6.5-0"}:  progressFlag,
	} {
		recorded := inventory.Args{progressFlag: "24h", "log-level": "warn"}
		assert.Equal(t, inventory.Args{flag: "24h", "log-level": "warn"}, spec.EtcdFlags(recorded), spec)
		assert.Contains(t, recorded, progressFlag)
	}
}
