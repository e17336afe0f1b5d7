package fleet_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet"
	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet/testdata/stub"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
)

func TestKinds(t *testing.T) {
	// The kinds are those in a cluster that we built, and in one that something else did.
	for traits, want := range map[string][2]node.Kind{
		"":                {node.KindNew, node.KindNew},
		"joining":         {node.KindNew, node.KindNew},
		"ours,resetting":  {node.KindNew, node.KindNew},
		"ours":            {node.KindOurs, node.KindOurs},
		"ours,open":       {node.KindOurs, node.KindOurs},
		"ours,behind":     {node.KindOurs, node.KindOurs},
		"adopted":         {node.KindAdopted, node.KindAdopted},
		"inherited":       {node.KindForeign, node.KindInherited},
		"inherited,hub":   {node.KindInherited, node.KindInherited},
		"ours,other":      {node.KindForeign, node.KindForeign},
		"ours,moved":      {node.KindForeign, node.KindForeign},
		"adopted,other":   {node.KindForeign, node.KindForeign},
		"inherited,other": {node.KindForeign, node.KindForeign},
		"k3s":             {node.KindForeign, node.KindForeign},
	} {
		for _, host := range []string{"m1=" + traits, "e1=" + traits} {
			got := [2]node.Kind{stub.Gathered(t, host).Running().Hosts[0].Kind(), stub.Gathered(t, host).Foreign().Hosts[0].Kind()}
			assert.Equal(t, want, got, host)
		}
	}
	f := stub.Gathered(t, "e1=inherited").Running()
	f.Cluster.AcceptsInherited = true
	assert.Equal(t, node.KindInherited, f.Hosts[0].Kind(), "once the user has asked for it")
}

func TestMembers(t *testing.T) {
	for _, c := range []struct {
		hosts, kubeconfig, members, cause string
		refused                           bool
	}{
		{hosts: "m1=ours m2=adopted m3=inherited,unselected e1=ours", members: "m1 m2 m3"},
		{hosts: "m1=off m2=ours m3 m4=joining m5=ours,resetting", members: "m2"},
		{hosts: "m1 m2=joining m3=ours,resetting"},
		{hosts: "m1 m2=off", cause: "no master answers for the cluster\nm2: "},
		{hosts: "m1 m2=refusing,unselected", cause: "m2: permission denied"},
		{hosts: "m1=ours m2=ours,other", cause: "the masters belong to different clusters: m1 and m2"},
		{hosts: "m1=ours,renamed", cause: "cluster.name is prod, but m1 runs the cluster staging", refused: true},
		{hosts: "e1", cause: "the inventory has no master", refused: true},
		{hosts: "e1", kubeconfig: "admin.conf"},
		{hosts: "m1=off", kubeconfig: "admin.conf"},
	} {
		t.Run(c.hosts, func(t *testing.T) {
			f := stub.Gathered(t, c.hosts)
			f.Cluster.Inventory.Cluster.Kubeconfig = c.kubeconfig
			members, err := f.Members()
			if c.cause == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, c.cause)
			}
			assert.Equal(t, c.refused, errors.As(err, new(fleet.Refusal)))
			assert.Equal(t, c.members, stub.Names(members))
		})
	}
}

func TestAWorkerThatIsListedAsAMasterIsNotBlank(t *testing.T) {
	f := stub.Gathered(t, "m1=inherited")
	f.Hosts[0].Facts.APIServer = ""
	_, err := f.Members()
	assert.ErrorContains(t, err, "m1: something else has made it a node, and it runs no API server")
}

func TestAPoolIsAsLargeAsItsNodesOrItsListedHosts(t *testing.T) {
	f := stub.Gathered(t, "m1=ours a-1=ours,hub a-2=unselected b-1=ours,hub b-2=ours,hub b-3=ours,hub").Running()
	f.Hosts = f.Hosts[:4]
	assert.Equal(t, map[string]int{"a": 2, "b": 3}, f.PoolSizes())
}

func TestOnlyAFewHostsAreNamed(t *testing.T) {
	hosts := stub.New(t, "e1 e2 e3 e4 e5 e6 e7").Hosts
	assert.Equal(t, "e1, e2, e3, e4, e5", hosts[:5].String())
	assert.Equal(t, "e1, e2, e3, e4, e5 and 2 more", hosts.String())
}
