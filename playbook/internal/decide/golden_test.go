package decide_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/playbook/internal/decide"
	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet/testdata/stub"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/testdata/golden"
)

func TestGoldenConvergence(t *testing.T) {
	for name, c := range map[string]struct {
		command decide.Command
		cluster func(*stub.Fleet) *stub.Fleet
		hosts   string
	}{
		"apply-new":     {decide.Apply, (*stub.Fleet).Unbuilt, "m1 m2 c1 e1"},
		"apply-running": {decide.Apply, (*stub.Fleet).Running, "m1=ours m2 e1=ours,hub e2=ours,hub,resetting e3=k3s"},
		"apply-upgrade": {decide.Apply, (*stub.Fleet).Running, "m1=ours,behind m2=ours,behind e1=ours,hub,behind e2=ours,hub"},
		"apply-foreign": {decide.Apply, (*stub.Fleet).Foreign, "m1=adopted m2=inherited e1=adopted,hub e2=inherited,hub e3=inherited"},
		"convert":       {decide.Convert, (*stub.Fleet).Foreign, "m1=inherited c1=ours e1=ours e2=adopted e3=inherited e4=inherited,foreign-hub e5=ours,other"},
	} {
		t.Run(name, func(t *testing.T) {
			f, request := c.cluster(stub.Gathered(t, c.hosts)), decide.Request{Command: c.command}
			if f.Cluster.Found.ID != "" {
				wanted, err := request.Wanted(*f.State)
				require.NoError(t, err)
				f.Cluster.Wanted = wanted
			}
			intake, err := request.Intake(*f.State)
			require.NoError(t, err)
			converge, err := request.Converge(*f.State)
			require.NoError(t, err)
			golden.Check(t, name+".txt", render(c.hosts, intake, converge))
		})
	}
}

func TestGoldenReset(t *testing.T) {
	for name, c := range map[string]struct {
		request decide.ResetRequest
		hosts   string
	}{
		"reset-some": {hosts: "m1=ours,unselected m2=ours c1 e1=ours,hub e2=adopted e3=inherited,hub e4=inherited e5=ours,other"},
		"reset-all":  {decide.ResetRequest{All: true}, "m1=ours m2=ours e1=ours,hub"},
	} {
		t.Run(name, func(t *testing.T) {
			f := stub.Gathered(t, c.hosts)
			scope, err := c.request.Scope(*f.State)
			require.NoError(t, err)
			golden.Check(t, name+".txt", render(c.hosts, c.request.Plan(*f.Foreign().State, scope)))
		})
	}
}

func TestGoldenRenewal(t *testing.T) {
	const hosts = "m1=ours m2=adopted m3=ours,unselected e1=ours e2=adopted e3=inherited"
	plan, err := decide.Renewal(*stub.Gathered(t, hosts).Foreign().State)
	require.NoError(t, err)
	golden.Check(t, "renewal.txt", render(hosts, plan))
}

func TestGoldenReversion(t *testing.T) {
	const hosts = "e1=ours,hub e2=inherited,foreign-hub e3=ours e4"
	plan, err := decide.Reversion(*stub.Gathered(t, hosts).Foreign().State)
	require.NoError(t, err)
	golden.Check(t, "revert.txt", render(hosts, plan))
}
