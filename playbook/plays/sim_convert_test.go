package plays

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/test/sim"
)

// buildWithKubeadm makes a cluster of the listed hosts without yurtfleet. The first is its master.
func (f *simFleet) buildWithKubeadm() {
	var workers []*sim.Host
	for _, name := range f.listed[1:] {
		workers = append(workers, f.hosts[name])
	}
	f.BuildWithKubeadm(simOld, f.hosts[f.listed[0]], workers...)
	delete(f.cluster, "name")
	delete(f.cluster, "openyurt")
}

func TestSimRevertUndoesConvert(t *testing.T) {
	simulate(t, "m1 c1 e1", func(t *testing.T, f *simFleet) {
		f.buildWithKubeadm()
		before := map[string][]string{}
		for name, h := range f.hosts {
			before[name] = h.Contents()
		}

		f.expect(f.succeeds(Convert(t.Context(), f.options())), "m1=changed c1=changed e1=changed")
		f.expectSteps("e1", "claim-host lend-crictl start-hub await-hub route-kubelet move-to-pool grant-autonomy restart-containers")
		assert.Empty(t, f.callers("run_kubeadm"))
		assert.Equal(t, "shop", f.api().Node("e1").Labels[kube.PoolLabel])
		assert.True(t, f.hosts["e1"].Runs("yurthub.service"))

		f.expect(f.succeeds(Convert(t.Context(), f.options())), "c1=ok e1=ok")
		f.expectOnlyLooked()

		f.expect(f.succeeds(Revert(t.Context(), f.options("e1"), RevertOptions{})), "e1=changed")
		f.expectSteps("e1", "unroute-kubelet leave-pool release-containers remove-hub withdraw")
		assert.False(t, kube.IsConverted(f.api().Node("e1")))
		assert.True(t, kube.IsConverted(f.api().Node("c1")))

		f.succeeds(Revert(t.Context(), f.options(), RevertOptions{All: true}))
		for name, h := range f.hosts {
			assert.Equal(t, before[name], h.Contents(), name)
			assert.False(t, h.HasState(), name)
		}
		assert.Empty(t, f.api().Names("nodepools"))
		assert.Empty(t, f.api().Names("customresourcedefinitions"))
		assert.Equal(t, []string{"kube-system/coredns"}, f.api().Names("deployments"))
	})
}

func TestSimAFailedConversionLeavesTheNodeAsItWas(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		f.buildWithKubeadm()
		before := f.hosts["e1"].File("/var/lib/kubelet/kubeadm-flags.env")
		f.hosts["e1"].FailAt("kubelet_uses", "overridden")
		summary, _ := Convert(t.Context(), f.options())
		f.expect(summary, "m1=changed e1=rolled-back")
		assert.Equal(t, before, f.hosts["e1"].File("/var/lib/kubelet/kubeadm-flags.env"))
		assert.False(t, f.hosts["e1"].Runs("yurthub.service"))
		assert.True(t, kube.IsReady(f.api().Node("e1")))
		assert.False(t, kube.IsConverted(f.api().Node("e1")))
	})
}

func TestSimConversionsGoFiveAtATime(t *testing.T) {
	simulate(t, "m1 "+simShops(8, 1), func(t *testing.T, f *simFleet) {
		f.buildWithKubeadm()
		f.succeeds(Convert(t.Context(), f.options()))
		assert.Len(t, f.callers("kubelet_uses"), 8)
		assert.LessOrEqual(t, f.mostAtOnce("start-hub", "shop"), 5)
		assert.Greater(t, f.mostAtOnce("start-hub", "shop"), 1)
	})
}

func TestSimOurOwnClusterGainsAndLosesOpenYurt(t *testing.T) {
	simulate(t, "m1 e1 e2", func(t *testing.T, f *simFleet) {
		f.cluster["openyurt"] = "none"
		f.apply()
		assert.False(t, f.hosts["e1"].Runs("yurthub.service"))

		f.cluster["openyurt"] = "1.7.0"
		f.apply()
		assert.True(t, f.hosts["e1"].Runs("yurthub.service"))
		assert.Empty(t, f.callers("run_kubeadm"))

		f.cluster["openyurt"] = "none"
		_, err := Apply(t.Context(), f.options())
		f.expectRefusal(err, "yurtfleet revert --all")
		f.unlist("e2")
		_, err = Revert(t.Context(), f.options(), RevertOptions{All: true})
		f.expectRefusal(err, "nodes that this run would leave: e2")

		f.listed = append(f.listed, "e2")
		f.expect(f.succeeds(Revert(t.Context(), f.options(), RevertOptions{All: true})), "e1=changed e2=changed")
		assert.False(t, f.hosts["e1"].Runs("yurthub.service"))
		assert.True(t, kube.IsReady(f.api().Node("e1")))
	})
}

func TestSimOnlyAnAdoptedNodeIsOursToReset(t *testing.T) {
	simulate(t, "m1 e1 e2", func(t *testing.T, f *simFleet) {
		f.buildWithKubeadm()
		before := f.hosts["e1"].Contents()
		f.expect(f.apply(), "m1=ok e1=ok e2=ok")
		f.expectOnlyLooked()

		f.succeeds(Reset(t.Context(), f.options("e1"), ResetOptions{}))
		assert.Contains(t, f.warnings("e1"), "it stays a node")
		assert.Equal(t, before, f.hosts["e1"].Contents())

		summary := f.succeeds(Adopt(t.Context(), f.options("m1", "e1")))
		f.expect(summary, "m1=changed e1=changed")
		assert.Equal(t, []PackagedFile{{Package: "kubelet", Path: "/usr/bin/kubelet"}}, simHost(summary, "e1").Packaged)
		assert.Empty(t, f.callers("start_unit"), "adopting restarts nothing")
		f.expect(f.succeeds(Adopt(t.Context(), f.options("e1"))), "e1=ok")

		f.hosts["e1"].Stop("kubelet.service")
		f.expect(f.succeeds(Apply(t.Context(), f.options("e1"))), "e1=changed")
		assert.True(t, kube.IsReady(f.api().Node("e1")))

		f.expect(f.succeeds(Reset(t.Context(), f.options("e1"), ResetOptions{})), "e1=changed")
		assert.Equal(t, []string{"e2", "m1"}, f.api().Names("nodes"))
		assert.Empty(t, f.hosts["e1"].File("/etc/kubernetes/kubelet.conf"))
		assert.NotEmpty(t, f.hosts["e1"].File("/usr/bin/kubelet"), "packages stay")
	})
}

func TestSimAStrangerInOurClusterMustBeAdopted(t *testing.T) {
	simulate(t, "m1", func(t *testing.T, f *simFleet) {
		f.apply()
		f.add("e1")
		f.hosts["e1"].JoinWithKubeadm(f.hosts["m1"])
		summary, _ := Apply(t.Context(), f.options("e1"))
		f.expect(summary, "e1=failed")
		require.ErrorContains(t, summary.Hosts[0].Err, "something else has joined the host to this cluster")

		f.succeeds(Adopt(t.Context(), f.options("e1")))
		f.expect(f.succeeds(Apply(t.Context(), f.options("e1"))), "e1=changed")
		assert.True(t, kube.IsConverted(f.api().Node("e1")))
	})
}
