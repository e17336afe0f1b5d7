package plays

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSimResetLeavesHostsBlankAndNodesGone(t *testing.T) {
	simulate(t, "m1 c1 e1", func(t *testing.T, f *simFleet) {
		f.apply()
		f.expect(f.succeeds(Reset(t.Context(), f.options("e1"), ResetOptions{})), "e1=changed")
		f.expectSteps("e1", "drain-node begin-reset restore-host delete-node forget-host")
		f.expectBlank("e1")
		assert.Equal(t, []string{"c1", "m1"}, f.api().Names("nodes"))

		var preview ResetPreview
		summary := f.succeeds(Reset(t.Context(), f.options(), ResetOptions{All: true, Preview: func(p ResetPreview) { preview = p }}))
		f.expect(summary, "m1=changed c1=changed e1=ok")
		assert.Equal(t, ResetPreview{Cluster: "sim", LosesEtcd: true, Stranded: []string{}}, preview)
		assert.Equal(t, []string{"c1", "m1"}, f.callers("forget_host"), "the master goes last")
		f.expectBlank("m1", "c1", "e1")
		for name, h := range f.hosts {
			assert.False(t, h.HasState(), name)
		}
	})
}

func TestSimResetRefuses(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		f.apply()
		_, err := Reset(t.Context(), f.options(), ResetOptions{})
		f.expectRefusal(err, "reset needs to be told which hosts")

		_, err = Reset(t.Context(), f.options("m1"), ResetOptions{})
		f.expectRefusal(err, "resetting the last master would strand e1")

		_, err = Reset(t.Context(), f.options(), ResetOptions{Nodes: []string{"e1"}})
		f.expectRefusal(err, "the inventory lists e1")

		_, err = Reset(t.Context(), f.options(), ResetOptions{All: true, Confirm: func(hosts []string) error {
			assert.Equal(t, []string{"m1", "e1"}, hosts)
			return errors.New("not confirmed")
		}})
		f.expectRefusal(err, "not confirmed")

		f.cluster["name"] = "other"
		_, err = Reset(t.Context(), f.options(), ResetOptions{All: true})
		f.expectRefusal(err, "this is another cluster")
		f.cluster["name"] = "sim"

		f.hosts["m1"].SwitchOff()
		_, err = Reset(t.Context(), f.options("e1"), ResetOptions{})
		require.ErrorContains(t, err, "no master answers for the cluster")
		f.expectNoChange()
	})
}

func TestSimResetSparesAnotherClustersNode(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		f.unlist("e1")
		f.apply()
		f.BuildWithKubeadm(simOld, f.AddHost("theirs"), f.hosts["e1"])
		f.listed = append(f.listed, "e1")

		summary, _ := Reset(t.Context(), f.options("e1"), ResetOptions{})
		f.expect(summary, "e1=failed")
		require.ErrorContains(t, summary.Hosts[0].Err, "kubeadm has set this host up")
		f.expectNoChange()

		f.expect(f.succeeds(Reset(t.Context(), f.options("e1"), ResetOptions{WipeForeign: true})), "e1=changed")
		assert.Empty(t, f.hosts["e1"].File("/etc/kubernetes/kubelet.conf"))
		f.expect(f.succeeds(Join(t.Context(), f.options())), "e1=changed")
		f.expectSteps("e1", "fit-runtime kubeadm-join")
	})
}

func TestSimAMasterLeavesEtcdOnlyIfTheQuorumHolds(t *testing.T) {
	simulate(t, "m1 m2 m3", func(t *testing.T, f *simFleet) {
		f.apply()
		f.hosts["m2"].SwitchOff()
		summary, _ := Reset(t.Context(), f.options("m3"), ResetOptions{})
		f.expect(summary, "m3=failed")
		require.ErrorContains(t, summary.Hosts[0].Err, "etcd would lose its quorum without m3")
		assert.Len(t, f.api().EtcdMembers(), 3)

		f.expect(f.succeeds(Reset(t.Context(), f.options("m2"), ResetOptions{ForgetUnreachable: true})), "m2=changed")
		f.unlist("m2")
		f.expect(f.succeeds(Reset(t.Context(), f.options("m3"), ResetOptions{})), "m3=changed")
		assert.Equal(t, []string{"m1"}, f.api().EtcdMembers())
		assert.Equal(t, []string{"m1"}, f.api().Names("nodes"))
		f.expectBlank("m3")
	})
}

func TestSimResetForgetsHostsOnlyWhenTold(t *testing.T) {
	simulate(t, "m1 e1 e2", func(t *testing.T, f *simFleet) {
		f.apply()
		f.hosts["e1"].SwitchOff()
		summary, _ := Reset(t.Context(), f.options("e1"), ResetOptions{})
		f.expect(summary, "e1=unreachable")
		assert.NotNil(t, f.api().Node("e1"))

		f.expect(f.succeeds(Reset(t.Context(), f.options("e1"), ResetOptions{ForgetUnreachable: true})), "e1=changed")
		assert.Contains(t, f.warnings("e1"), "the host itself was not cleaned")

		f.unlist("e2")
		f.expect(f.succeeds(Reset(t.Context(), f.options(), ResetOptions{Nodes: []string{"e2"}})), "e2=changed")
		assert.Equal(t, []string{"m1"}, f.api().Names("nodes"))
	})
}

func TestSimApplyFinishesAResetThatWasCutShort(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		f.apply()
		f.hosts["e1"].FailAt("undo all", "device busy")
		summary, _ := Reset(t.Context(), f.options("e1"), ResetOptions{})
		f.expect(summary, "e1=failed")
		require.ErrorContains(t, summary.Hosts[0].Err, "left of install-runtime")

		f.hosts["e1"].Mend()
		f.expect(f.apply(), "m1=ok e1=changed")
		f.expectSteps("e1", "restore-host delete-node forget-host kubeadm-join")
	})
}
