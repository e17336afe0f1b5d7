package decide_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/decide"
	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet/testdata/stub"
)

// scopeOf decides as the play does, before the cluster is found.
func scopeOf(f *stub.Fleet, request decide.ResetRequest) (decide.Scope, error) {
	f.Cluster.Name = request.ClusterName(*f.State)
	return request.Scope(*f.State)
}

func describe(t *testing.T, scope decide.Scope) string {
	var peer string
	if scope.Peer != nil {
		peer = scope.Peer.Master.Name
	}
	return flags(flag{scope.Teardown, "teardown"}, flag{scope.MayStrandNodes, "may strand"}, flag{peer != "", "peer " + peer},
		flag{scope.NeedsAPI, fmt.Sprint("API through ", scope.Through.Names())},
		flag{scope.ClusterID == stub.ID(t, stub.Name), "our CA"}, flag{scope.ClusterID == stub.ID(t, "other"), "other CA"})
}

func TestResetScope(t *testing.T) {
	type request = decide.ResetRequest
	all, wipe, wipeAll := request{All: true}, request{WipeForeign: true}, request{All: true, WipeForeign: true}
	for name, c := range map[string]struct {
		request           request
		hosts, kubeconfig string

		scope, refusal, failure string
	}{
		"a worker":                              {hosts: "m1=ours,unselected m2=ours,unselected e1=ours", scope: " (peer m1, API through [m1 m2])"},
		"one master of two":                     {hosts: "m1=ours m2=ours,unselected", scope: " (peer m2, API through [m2])"},
		"one master, with another off":          {hosts: "m1=ours m2=off,unselected m3=ours,unselected", scope: " (peer m3, API through [m3])"},
		"a worker, by kubeconfig":               {hosts: "e1=ours", kubeconfig: "admin.conf", scope: " (API through [])"},
		"a worker, with no cluster":             {hosts: "m1=unselected e1=ours e2=ours"},
		"a worker, with no master listed":       {hosts: "e1=ours", refusal: "the inventory has no master"},
		"a worker, with its master off":         {hosts: "m1=off,unselected e1=ours", failure: "no master answers for the cluster"},
		"the last master":                       {hosts: "m1=ours m2=unselected e1=ours", scope: " (teardown, may strand, API through [m1])"},
		"the last that answers":                 {hosts: "m1=ours m2=off,unselected", failure: "m1 cannot leave the cluster while no other master answers"},
		"the last that has answered so far":     {hosts: "m1=ours m2=late,unselected", failure: "m1 cannot leave the cluster while no other master answers"},
		"an adopted master leaves":              {hosts: "m1=adopted", scope: " (teardown, may strand, API through [m1])"},
		"an inherited master stays":             {hosts: "m1=inherited m2=ours", scope: " (peer m1, API through [m1])"},
		"an inherited master is wiped":          {request: wipe, hosts: "m1=inherited", scope: " (teardown, may strand, API through [m1])"},
		"all":                                   {request: all, hosts: "m1=ours m2=adopted e1=ours e2=adopted", scope: " (teardown, our CA)"},
		"all, with the masters off":             {request: all, hosts: "m1=off e1=ours", scope: " (teardown)"},
		"all, again after a reset was cut":      {request: all, hosts: "m1=ours,resetting e1=ours", scope: " (teardown)"},
		"all, but a master":                     {request: all, hosts: "m1=ours m2=ours,unselected", scope: " (peer m2, API through [m2])"},
		"all, but a master that is off":         {request: all, hosts: "m1=ours m2=off,unselected", failure: "m1 cannot leave the cluster"},
		"all, under an inherited master":        {request: all, hosts: "m1=inherited e1=ours", scope: " (peer m1, API through [m1])"},
		"all, by kubeconfig":                    {request: all, hosts: "e1=ours", kubeconfig: "admin.conf", scope: " (API through [])"},
		"all, with a node to revert":            {request: all, hosts: "m1=ours e1=inherited,hub", scope: " (teardown, API through [m1], our CA)"},
		"all, with that node wiped":             {request: wipeAll, hosts: "m1=ours e1=inherited,hub", scope: " (teardown, our CA)"},
		"all, with that node damaged":           {request: all, hosts: "m1=ours e1=inherited,hub,damaged", scope: " (teardown, our CA)"},
		"all, with that node half reset":        {request: all, hosts: "m1=ours e1=inherited,hub,resetting", scope: " (teardown, our CA)"},
		"all, with a node that we never met":    {request: all, hosts: "m1=ours e1=inherited", scope: " (teardown, our CA)"},
		"another name":                          {request: all, hosts: "m1=ours,renamed", refusal: "cluster.name is prod, but m1 runs the cluster staging"},
		"another name, wiped":                   {request: wipeAll, hosts: "m1=ours,renamed,other", scope: " (teardown, other CA)"},
		"another name, whose master stays":      {request: wipe, hosts: "m1=ours,renamed,unselected e1=ours", refusal: "this is another cluster"},
		"mixed masters":                         {request: all, hosts: "m1=ours m2=ours,other", failure: "the masters belong to different clusters: m1 and m2"},
		"mixed masters, all wiped":              {request: wipeAll, hosts: "m1=ours m2=ours,other", scope: " (teardown)"},
		"mixed masters, wiped without --all":    {request: wipe, hosts: "m1=ours m2=ours,other", failure: "different clusters"},
		"the odd master":                        {hosts: "m1=ours,other m2=ours,unselected", failure: "different clusters"},
		"the odd master, wiped":                 {request: wipe, hosts: "m1=ours,other m2=ours,unselected", scope: " (peer m2, API through [m2])"},
		"mixed masters that stay":               {request: wipeAll, hosts: "m1=ours m2=ours,unselected m3=ours,other,unselected", failure: "different clusters: m2 and m3"},
		"adopted without a name":                {request: all, hosts: "m1=adopted,unnamed", refusal: "m1 was adopted without a name for its cluster"},
		"adopted without a name, as the last":   {hosts: "m1=adopted,unnamed", refusal: "m1 was adopted without a name for its cluster"},
		"adopted without a name, wiped":         {request: wipeAll, hosts: "m1=adopted,unnamed", scope: " (teardown, our CA)"},
		"a namesake's master":                   {request: all, hosts: "m1=ours,other e1=ours e2=adopted", refusal: "m1 runs another cluster than that of e1, e2"},
		"a namesake's master, wiped":            {request: wipeAll, hosts: "m1=ours,other e1=ours", scope: " (teardown, other CA)"},
		"a namesake's worker among ours":        {request: all, hosts: "m1=ours e1=ours,other e2=ours", scope: " (teardown, our CA)"},
		"only a worker of another name":         {request: all, hosts: "m1=ours e1=ours,other,renamed", scope: " (teardown, our CA)"},
		"mixed workers, with no cluster":        {hosts: "m1=unselected e1=ours e2=ours,other", refusal: "e1, e2 are not all nodes of one cluster"},
		"mixed workers, with the masters off":   {request: all, hosts: "m1=off e1=ours e2=ours,other", refusal: "e1, e2 are not all nodes of one cluster"},
		"mixed workers, with no cluster, wiped": {request: wipe, hosts: "m1=unselected e1=ours e2=ours,other"},
	} {
		t.Run(name, func(t *testing.T) {
			f := stub.Gathered(t, c.hosts)
			f.Cluster.Inventory.Cluster.Kubeconfig = c.kubeconfig
			scope, err := scopeOf(f, c.request)
			if expect(t, err, c.refusal, c.failure); err == nil {
				assert.Equal(t, c.scope, describe(t, scope))
			}
		})
	}
}

func TestResetCheck(t *testing.T) {
	type request = decide.ResetRequest
	forget, nodeE9 := request{ForgetUnreachable: true}, request{Nodes: []string{"e9"}}
	for name, c := range map[string]struct {
		request           request
		hosts, kubeconfig string
		// unlisted is how many of the last hosts only the cluster knows of.
		unlisted         int
		refusal, failure string
	}{
		"the last master, with all workers":      {hosts: "m1=ours e1=ours"},
		"the last master, without a worker":      {hosts: "m1=ours e1=ours e2=ours,unselected", refusal: "resetting the last master would strand e2"},
		"the last master, with a worker off":     {hosts: "m1=ours e1=ours,off", refusal: "would strand e1"},
		"the last master, with that forgotten":   {request: forget, hosts: "m1=ours e1=ours,off"},
		"the last master, with one unidentified": {request: forget, hosts: "m1=ours e1=ours,off,nameless", refusal: "would strand e1"},
		"the last master, with an unlisted Node": {hosts: "m1=ours e9=ours", unlisted: 1, refusal: "would strand e9"},
		"the last master, with that named":       {request: nodeE9, hosts: "m1=ours e9=ours", unlisted: 1},
		"all, with an unlisted Node":             {request: request{All: true}, hosts: "m1=ours e9=ours", unlisted: 1},
		"half a master, with a peer":             {hosts: "m1=ours,unselected m2=joining"},
		"half a master, with only a kubeconfig":  {hosts: "m2=joining", kubeconfig: "admin.conf", failure: "m2 cannot leave etcd while no other master answers"},
		"half a master, with no cluster":         {hosts: "m1=joining"},
		"a Node":                                 {request: nodeE9, hosts: "m1=ours,unselected e9=ours", unlisted: 1},
		"a Node that is listed":                  {request: nodeE9, hosts: "m1=ours,unselected e9=ours,unselected", refusal: "the inventory lists e9"},
		"a Node that is listed by its address":   {request: nodeE9, hosts: "m1=ours,unselected e9=ours,unselected,nameless", refusal: "the inventory lists e9"},
		"a Node, with no cluster":                {request: nodeE9, hosts: "m1=unselected", failure: "there is no Node to remove"},
	} {
		t.Run(name, func(t *testing.T) {
			f := stub.Gathered(t, c.hosts).Running()
			f.Hosts, f.Cluster.Inventory.Cluster.Kubeconfig = f.Hosts[:len(f.Hosts)-c.unlisted], c.kubeconfig
			scope, err := scopeOf(f, c.request)
			require.NoError(t, err)
			expect(t, c.request.Check(*f.State, scope), c.refusal, c.failure)
		})
	}
}

func TestAnAddressNamesANodeOnlyIfItCanMeanNoOther(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*stub.Fleet)
		want string
	}{
		"one that is not Ready": {func(*stub.Fleet) {}, "e1"},
		"one that is Ready":     {edit: func(f *stub.Fleet) { f.Node("e1").Status.Conditions = f.Node("e2").Status.Conditions }},
		"no Node":               {edit: func(f *stub.Fleet) { f.Node("e1").Status.Addresses = nil }},
		"two Nodes":             {edit: func(f *stub.Fleet) { f.Node("e2").Status.Addresses = f.Node("e1").Status.Addresses }},
		"two hosts":             {edit: func(f *stub.Fleet) { f.Hosts[1].Host.Address = f.Hosts[0].Host.Address }},
		"another's nodeIP":      {edit: func(f *stub.Fleet) { f.Hosts[1].Host.NodeIP = f.Hosts[0].Host.Address }},
		"another's name":        {edit: func(f *stub.Fleet) { f.Hosts[1].Name = "e1" }},
	} {
		f := stub.Gathered(t, "e1=ours,off,nameless e2=ours").Running()
		f.Node("e1").Status.Conditions = nil
		c.edit(f)
		got, err := decide.NodeNameOf(*f.State, f.Hosts[0])
		assert.Equal(t, c.want, got, name)
		assert.Equal(t, c.want == "", err != nil, name)
	}
}

func resetPlan(t *testing.T, f *stub.Fleet, request decide.ResetRequest) decide.Plan {
	scope, err := scopeOf(f, request)
	require.NoError(t, err)
	return request.Plan(*f.Running().State, scope)
}

func TestMastersThatAreGoneLeaveFirst(t *testing.T) {
	const hosts = "m1=ours,unselected m2=ours m3=ours,off e1=ours"
	assert.Equal(t, "masters that are gone: m3; workers: e1; master: m2", outline(resetPlan(t, stub.Gathered(t, hosts), decide.ResetRequest{ForgetUnreachable: true})))
	assert.Equal(t, "workers: e1; master: m2; master: m3", outline(resetPlan(t, stub.Gathered(t, hosts), decide.ResetRequest{})))
}

func TestTheLastMasterStaysIfAWorkerCouldNotBeReset(t *testing.T) {
	for all, failure := range map[bool]string{false: "resetting the last master would strand e2", true: ""} {
		f := stub.Gathered(t, "m1=ours e1=ours e2=ours")
		plan := resetPlan(t, f, decide.ResetRequest{All: all})
		end(f, "e1", playbook.Changed)
		end(f, "e2", playbook.Failed)
		expect(t, firstLack(plan), "", failure)
	}
}

func TestNoDrainLeavesTheDrainOut(t *testing.T) {
	for _, noDrain := range []bool{false, true} {
		text := render("", resetPlan(t, stub.Gathered(t, "m1=ours,unselected e1=ours"), decide.ResetRequest{NoDrain: noDrain}))
		if noDrain {
			assert.NotContains(t, text, "drain")
		} else {
			assert.Contains(t, text, "drain")
		}
	}
}
