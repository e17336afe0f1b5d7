package decide_test

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/decide"
	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet/testdata/stub"
	"github.com/yurtfleet/yurtfleet/transport"
)

// These edit the cluster that stub.Running has found.

func plain(f *stub.Fleet) {
	f.Cluster.Found.Spec.OpenYurt, f.Cluster.Found.Owned = inventory.None, cluster.Owned{}
}
func builtByOthers(f *stub.Fleet) { f.Cluster.Found.Spec.Foreign, f.Cluster.Spec.Foreign = true, true }
func neverServed(f *stub.Fleet)   { f.Cluster.Found.Owned.HubChart = false }
func withOperator(f *stub.Fleet)  { f.Cluster.Found.HasOperator = true }
func asOperator(f *stub.Fleet)    { f.Cluster.Found.HasOperator, f.Cluster.Operator = true, true }
func foreignManager(f *stub.Fleet) {
	f.Cluster.Found.HasForeignManager, f.Cluster.Found.Owned = true, cluster.Owned{}
}

func running(t *testing.T, hosts string, asked inventory.Cluster, edits ...func(*stub.Fleet)) *stub.Fleet {
	f := stub.Gathered(t, hosts).Running()
	f.Cluster.Inventory.Cluster = asked
	for _, edit := range edits {
		if edit != nil {
			edit(f)
		}
	}
	return f
}

func TestWanted(t *testing.T) {
	type asked = inventory.Cluster
	values, fixed := inventory.Overlay{"log": nil}, inventory.ControlPlane{Etcd: inventory.Args{"wal-dir": "/wal"}}
	for name, c := range map[string]struct {
		command decide.Command
		asked   asked
		hosts   string
		found   func(*stub.Fleet)

		// wanted starts with the versions of Kubernetes and OpenYurt.
		wanted, refusal, failure string
	}{
		"nothing asked keeps what runs": {wanted: "1.33.5 1.7.0 (kubernetes)"},
		"a plain cluster stays so":      {found: plain, wanted: "1.33.5 none (kubernetes)"},

		"apply upgrades":                   {asked: asked{Kubernetes: "1.34.1", OpenYurt: "1.7.1"}, wanted: "1.34.1 1.7.1 (kubernetes, all hubs)"},
		"join does not":                    {command: decide.Join, asked: asked{Kubernetes: "1.34.1"}, refusal: "cluster.kubernetes is 1.34.1, but the cluster runs with 1.33.5"},
		"init does not":                    {command: decide.Init, asked: asked{OpenYurt: "1.7.1"}, refusal: "cluster.openyurt is 1.7.1, but"},
		"convert does not":                 {command: decide.Convert, asked: asked{OpenYurt: "1.7.1"}, refusal: "cluster.openyurt is 1.7.1, but"},
		"a foreign cluster is not":         {found: builtByOthers, asked: asked{Kubernetes: "1.34.1"}, refusal: "cluster.kubernetes is 1.34.1, but"},
		"but our manager in it is":         {found: builtByOthers, asked: asked{OpenYurt: "1.7.1"}, wanted: "1.33.5 1.7.1 (kubernetes, all hubs)"},
		"someone else's manager is not":    {found: foreignManager, asked: asked{OpenYurt: "1.7.1"}, refusal: "cluster.openyurt is 1.7.1, but"},
		"a downgrade of Kubernetes":        {asked: asked{Kubernetes: "1.33.4"}, refusal: "cannot be downgraded"},
		"a downgrade of OpenYurt":          {found: func(f *stub.Fleet) { f.Cluster.Found.Spec.OpenYurt = "1.7.1" }, asked: asked{OpenYurt: "1.7.0"}, refusal: "cannot be downgraded"},
		"a version that is not supported":  {asked: asked{OpenYurt: "1.8.0"}, refusal: "this cluster cannot be managed"},
		"a setting that cannot change":     {asked: asked{BindPort: 443}, refusal: "cluster.bindPort is 443"},
		"a flag that cannot change":        {asked: asked{ControlPlane: fixed}, refusal: "cluster.etcd.args.wal-dir is not what the cluster was built with"},
		"convert ignores that flag":        {command: decide.Convert, asked: asked{ControlPlane: fixed}, wanted: "1.33.5 1.7.0 (inherited, all hubs)"},
		"a foreign cluster ignores it too": {found: builtByOthers, asked: asked{ControlPlane: fixed}, wanted: "1.33.5 1.7.0 (kubernetes)"},
		"a node that is too far behind": {
			found: func(f *stub.Fleet) { f.Node("e1").Status.NodeInfo.KubeletVersion = "v1.30.0" },
			asked: asked{Kubernetes: "1.34.1"}, refusal: "e1 runs Kubernetes 1.30.0, which is too far behind 1.34.1",
		},

		"convert installs OpenYurt":        {command: decide.Convert, found: plain, wanted: "1.33.5 1.7.0 (inherited, all hubs, new manager)"},
		"so does apply, with a version":    {found: plain, asked: asked{OpenYurt: "1.7.1"}, wanted: "1.33.5 1.7.1 (kubernetes, all hubs, new manager)"},
		"an install can be corrected":      {command: decide.Convert, found: neverServed, asked: asked{OpenYurt: "1.7.1"}, wanted: "1.33.5 1.7.1 (inherited, all hubs, new manager)"},
		"but not once it has a node":       {command: decide.Convert, found: neverServed, hosts: "m1=ours e1=ours,hub", asked: asked{OpenYurt: "1.7.1"}, refusal: "cluster.openyurt is 1.7.1, but"},
		"convert to none":                  {command: decide.Convert, found: plain, asked: asked{OpenYurt: inventory.None}, refusal: "there is nothing to convert to"},
		"none is no way back":              {asked: asked{OpenYurt: inventory.None}, refusal: "yurtfleet revert --all"},
		"an operator has the say":          {found: withOperator, asked: asked{OpenYurt: "1.7.1"}, wanted: "1.33.5 1.7.0 (kubernetes)"},
		"the operator moves only the hubs": {command: decide.Convert, found: asOperator, asked: asked{OpenYurt: "1.7.1"}, wanted: "1.33.5 1.7.0 (inherited, all hubs, hub 1.7.1)"},
		"a label that a new manager would act on": {
			command: decide.Convert, refusal: "yurt-manager would start to convert or revert e1 by itself",
			found: func(f *stub.Fleet) {
				plain(f)
				f.Node("e1").Labels[kube.PoolLabel] = "shop"
			},
		},

		"Raven":                             {asked: asked{Raven: new(true)}, wanted: "1.33.5 1.7.0 (kubernetes, raven)"},
		"Raven without OpenYurt":            {found: plain, asked: asked{Raven: new(true)}, refusal: "cluster.raven needs an OpenYurt that yurtfleet has installed"},
		"Raven with someone else's manager": {found: foreignManager, asked: asked{Raven: new(true)}, refusal: "cluster.raven needs"},
		"values for someone else's manager": {found: foreignManager, asked: asked{ManagerValues: values}, refusal: "cluster.yurtManager is for"},

		"a new master, with none to give it keys": {hosts: "m1=ours,off m2", failure: "a new master needs its keys from one that does"},
		"a worker needs no master":                {hosts: "m1=ours,off,unselected e1", wanted: "1.33.5 1.7.0 (kubernetes)"},
	} {
		t.Run(name, func(t *testing.T) {
			f := running(t, cmp.Or(c.hosts, "m1=ours e1=ours"), c.asked, c.found)
			w, err := decide.Request{Command: c.command}.Wanted(*f.State)
			if expect(t, err, c.refusal, c.failure); err == nil {
				assert.Equal(t, c.wanted, w.Spec.Kubernetes+" "+w.Spec.OpenYurt+flags(
					flag{w.Kubernetes, "kubernetes"}, flag{w.AcceptsInherited, "inherited"}, flag{w.HubsOnAllNodes, "all hubs"},
					flag{w.NewManager, "new manager"}, flag{w.HubVersion != "", "hub " + w.HubVersion}, flag{w.Spec.Raven != "", "raven"}))
			}
		})
	}
}

func TestAnUpgradeByHandIsRefused(t *testing.T) {
	const refused = "runs Kubernetes 1.33.50, and yurtfleet has brought the cluster to 1.33.5"
	for version, failure := range map[string]string{"v1.33.5": "", "v1.33.5-dirty": "", "v1.33.5+packager.1": "", "v1.32.3": "", "v1.33.50": refused} {
		f := running(t, "m1=ours", inventory.Cluster{})
		f.Cluster.Found.Version = kube.ReleaseOf(version)
		_, err := decide.Request{}.Wanted(*f.State)
		expect(t, err, "", failure)
	}
}

func TestOnlyApplyChangesManagerValues(t *testing.T) {
	recorded, same := inventory.Overlay{"log": map[string]any{"level": float64(2)}}, inventory.Overlay{"log": map[string]any{"level": int64(2)}}
	decided := func(command decide.Command, recorded, asked inventory.Overlay, edits ...func(*stub.Fleet)) *cluster.Cluster {
		f := running(t, "m1=ours", inventory.Cluster{ManagerValues: asked}, edits...)
		c := f.Cluster
		c.Found.Owned.ManagerValues, c.Facts.HasManager = recorded, true
		var err error
		c.Wanted, err = decide.Request{Command: command}.Wanted(*f.State)
		require.NoError(t, err)
		return c
	}
	killed := func(f *stub.Fleet) { f.Cluster.Found.Owned.ManagerChanging = true }
	assert.False(t, decided(decide.Apply, nil, nil).ChangesManagerValues())
	assert.False(t, decided(decide.Apply, recorded, same).ChangesManagerValues())
	assert.True(t, decided(decide.Apply, nil, same).ChangesManagerValues())
	assert.True(t, decided(decide.Apply, recorded, nil).ChangesManagerValues())
	assert.True(t, decided(decide.Apply, recorded, same, killed).ChangesManagerValues(), "after a run that was killed")

	for name, c := range map[string]*cluster.Cluster{
		"init":         decided(decide.Init, recorded, nil),
		"join":         decided(decide.Join, recorded, nil),
		"convert":      decided(decide.Convert, recorded, nil),
		"the operator": decided(decide.Convert, recorded, nil, asOperator, neverServed),
	} {
		assert.Equal(t, recorded, c.ManagerValues, name)
		assert.False(t, c.ChangesManagerValues() || c.ReplacesManager(), name)
	}
	assert.True(t, decided(decide.Convert, recorded, nil, neverServed).ReplacesManager(), "one that never served is corrected")
}

func TestRisks(t *testing.T) {
	upgrading := func(f *stub.Fleet) { f.Cluster.Spec.OpenYurt = "1.7.1" }
	calico := func(enabled bool, cni inventory.CNI) func(*stub.Fleet) {
		return func(f *stub.Fleet) {
			f.Cluster.Spec.CNI, f.Cluster.Inventory.Addons = cni, []inventory.Addon{{Name: "calico", Enabled: enabled, PodNetwork: true}}
		}
	}
	for name, c := range map[string]struct {
		command          decide.Command
		hosts            string
		asked            inventory.Cluster
		edit             func(*stub.Fleet)
		refusal, warning string
	}{
		"no upgrade needs no master":      {hosts: "m1=ours,unselected m2=ours,off e1=ours,behind"},
		"an upgrade with all masters":     {hosts: "m1=ours,behind m2=ours,behind e1=ours,behind,off", edit: upgrading},
		"an upgrade without some masters": {hosts: "m1=ours m2=ours,unselected m3=ours,off m4=ours,late", edit: upgrading, refusal: "this run cannot upgrade m2, m3, m4"},
		"an upgrade of an adopted master": {hosts: "m1=ours,behind m2=adopted,behind", edit: upgrading, refusal: "this run cannot upgrade m2"},
		"one that was upgraded by hand":   {hosts: "m1=ours,behind m2=adopted", edit: upgrading},
		"an upgrade that was cut short":   {command: decide.Join, hosts: "m1=ours,unselected m2=ours,behind,unselected e1", refusal: "this run cannot upgrade m2\n"},
		"convert does not mind that":      {command: decide.Convert, hosts: "m1=ours,behind,unselected e1=ours"},
		"nor does a foreign cluster":      {hosts: "m1=inherited,behind", edit: builtByOthers},
		"a second pod network":            {edit: calico(true, inventory.Flannel), refusal: "the add-on calico is a pod network, and so is flannel"},
		"one that is switched off":        {edit: calico(false, inventory.Flannel)},
		"the only pod network":            {edit: calico(true, inventory.NoCNI)},
		"an etcd that cannot be restored": {edit: func(f *stub.Fleet) { f.Cluster.Spec.EtcdTag, f.Cluster.Found.Spec.EtcdTag = "3.6.4-0", "3.6.4-0" }, warning: "has no etcdutl"},
		"settings for a foreign cluster":  {edit: builtByOthers, asked: inventory.Cluster{KubeProxy: inventory.Overlay{"mode": "ipvs"}}, warning: "are not applied"},
	} {
		t.Run(name, func(t *testing.T) {
			plan, err := decide.Request{Command: c.command}.Risks(*running(t, c.hosts, c.asked, c.edit).State)
			expect(t, err, c.refusal, "")
			expectWarning(t, plan, c.warning)
		})
	}
}

func TestMasters(t *testing.T) {
	f := stub.Gathered(t, "m6 m1=ours m2=ours,off m3=inherited,unselected m4=unselected m5=off m7 e1=ours").Running()
	cluster.Master{Address: "10.9.9.9", PublicAddress: "203.0.113.2"}.Annotate(f.Node("m2"))
	f.Host("m1").Host.PublicAddress = "203.0.113.1" // which its certificate does not have yet
	f.Host("m6").Host.PublicAddress = "203.0.113.6"
	f.Host("m7").Facts.Addresses = nil
	assert.Equal(t, []cluster.Master{
		{Name: "m1", Address: "10.0.0.2"},
		{Name: "m2", Address: "10.9.9.9", PublicAddress: "203.0.113.2"},
		{Name: "m3", Address: "10.0.0.4"},
		{Name: "m6", Address: "10.0.0.1", PublicAddress: "203.0.113.6"},
	}, decide.Masters(*f.State))
}

func TestNewCluster(t *testing.T) {
	for _, c := range []struct{ hosts, refusal, warning string }{
		{hosts: "m1"},
		{hosts: "m1 e1 e2=off"},
		{hosts: "m1 e1=joining e2=ours,resetting e3=ours,renamed e4=inherited"},
		{hosts: "m1 e1 e2=ours,unselected e3=adopted e4=ours,unnamed", refusal: "a new one would strand them: e2, e3, e4"},
		{hosts: "m1 e1=off e2=late", warning: "no worker has answered"},
	} {
		t.Run(c.hosts, func(t *testing.T) {
			plan, err := decide.NewCluster(*stub.Gathered(t, c.hosts).State)
			expect(t, err, c.refusal, "")
			expectWarning(t, plan, c.warning)
		})
	}
}

func TestNoClusterIsBuiltWhileTheWorkstationCannotAskAWorker(t *testing.T) {
	f := stub.Gathered(t, "m1 e1=off")
	f.Host("e1").Err = fmt.Errorf("%w: too many open files", transport.ErrWorkstation)
	_, err := decide.NewCluster(*f.State)
	expect(t, err, "", "it is unknown whether e1 is a node of one")
}
