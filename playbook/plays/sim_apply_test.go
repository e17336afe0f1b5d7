package plays

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook"
)

func TestSimAColdApplyBuildsACluster(t *testing.T) {
	simulate(t, "m1 c1 e1", func(t *testing.T, f *simFleet) {
		f.expect(f.apply(), "m1=changed c1=changed e1=changed")

		const prepare = "preflight claim-host start-uploads prepare-kernel disable-swap map-api-name install-cni-plugins install-kubernetes install-runtime start-keeper import-images install-kubelet "
		f.expectSteps("m1", prepare+"kubeadm-init label-node await-ready")
		f.expectSteps("c1", prepare+"upload-hub kubeadm-join start-hub await-hub route-kubelet route-system-pods await-ready label-node open-node")
		f.expectSteps("e1", prepare+"upload-hub kubeadm-join start-hub configure-flannel await-hub route-kubelet route-system-pods await-ready grant-autonomy await-edge-dns label-node open-node")
		f.expectSteps("cluster", "place-coredns install-flannel confine-nodes guard-hubs install-edge-dns install-yurt-manager install-hub-chart create-pools")

		assert.Equal(t, []string{"c1", "e1", "m1"}, f.api().Names("nodes"))
		edge := f.api().Node("e1")
		assert.Equal(t, "shop", edge.Labels[kube.PoolLabel])
		assert.Equal(t, "true", edge.Labels[kube.EdgeLabel])
		assert.Empty(t, edge.Spec.Taints)
		assert.Contains(t, f.api().Names("nodepools"), "shop")
		assert.NotContains(t, strings.Join(f.api().Names("secrets"), " "), "bootstrap-token")
		for name, h := range f.hosts {
			assert.False(t, h.HasOpenTransaction(), name)
			assert.Equal(t, 1, h.Logins(), name)
			assert.Equal(t, name != "m1", h.Runs("yurthub.service"), name)
		}
	})
}

func TestSimASecondApplyOnlyLooks(t *testing.T) {
	simulate(t, "m1 c1 e1", func(t *testing.T, f *simFleet) {
		f.apply()
		f.expect(f.apply(), "m1=ok c1=ok e1=ok")
		f.expectOnlyLooked()
		for name, h := range f.hosts {
			assert.Equal(t, 1, h.Sessions(), name)
		}
	})
}

func TestSimPlanWritesNothingAndForetellsApply(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		cold := f.succeeds(Plan(t.Context(), f.options()))
		f.expect(cold, "m1=changed e1=changed")
		f.expectOnlyLooked()
		assert.True(t, HasWork(cold.ClusterPlan))

		f.apply()
		for _, h := range cold.Hosts {
			var planned []string
			for _, step := range h.Plan {
				if !step.Passive {
					planned = append(planned, step.Name)
				}
			}
			assert.Contains(t, planned, "install-runtime")
			f.expectSteps(h.Name, strings.Join(planned, " "))
		}

		warm := f.succeeds(Plan(t.Context(), f.options()))
		f.expect(warm, "m1=ok e1=ok")
		f.expectOnlyLooked()
		assert.False(t, HasWork(warm.ClusterPlan))
	})
}

func TestSimAFailingWorkerIsRolledBackAlone(t *testing.T) {
	for call, step := range map[string]string{"import_image": "import-images", "run_kubeadm join": "kubeadm-join", "kubelet_uses": "route-kubelet"} {
		t.Run(step, func(t *testing.T) {
			simulate(t, "m1 e1 e2", func(t *testing.T, f *simFleet) {
				f.hosts["e1"].FailAt(call, "no space left")
				summary, err := Apply(t.Context(), f.options())
				require.NoError(t, err)
				f.expect(summary, "m1=changed e1=rolled-back e2=changed")
				assert.Equal(t, step, simHost(summary, "e1").Step)
				require.ErrorContains(t, simHost(summary, "e1").Err, "no space left")
				f.expectBlank("e1")
				assert.False(t, f.hosts["e1"].IsLocked())
				assert.Equal(t, []string{"e2", "m1"}, f.api().Names("nodes"))

				f.hosts["e1"].Mend()
				f.expect(f.apply(), "m1=ok e1=changed e2=ok")
			})
		})
	}
}

func TestSimAFailingFirstMasterLeavesAllHostsBlank(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		f.hosts["m1"].FailAt("run_kubeadm init", "port in use")
		summary, _ := Apply(t.Context(), f.options())
		f.expect(summary, "m1=rolled-back e1=skipped")
		f.expectBlank("m1", "e1")
	})
}

func TestSimAWorkerThatIsOffIsUnreachable(t *testing.T) {
	simulate(t, "m1 e1 e2", func(t *testing.T, f *simFleet) {
		f.hosts["e1"].SwitchOff()
		summary, err := Apply(t.Context(), f.options())
		require.NoError(t, err)
		f.expect(summary, "m1=changed e1=unreachable e2=changed")
		assert.Len(t, f.eventsOf(playbook.Finished, "e1"), 1)
	})
}

func TestSimAHostThatAnotherRunHoldsRefusesTheRun(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		f.hosts["e1"].LockByAnotherRun("alice@laptop")
		_, err := Apply(t.Context(), f.options())
		require.ErrorContains(t, err, "alice@laptop")
		assert.True(t, IsLocked(err))
		f.expectNoChange()
	})
}

func TestSimAStepIsTriedAgainAfterAReboot(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		f.hosts["e1"].CutPowerAt("run_kubeadm join", 0)
		f.expect(f.apply(), "m1=changed e1=changed")
		assert.Len(t, f.eventsOf(playbook.StepRetrying, "e1"), 1)
		assert.Equal(t, []string{"e1", "e1"}, f.callers("run_kubeadm join"))
	})
}

func TestSimTheNextRunRecoversAJoinThatLostPower(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		f.hosts["e1"].CutPowerAt("start_unit yurthub.service", time.Hour)
		summary, _ := Apply(t.Context(), f.options())
		f.expect(summary, "m1=changed e1=failed")
		require.True(t, f.hosts["e1"].HasOpenTransaction())

		f.hosts["e1"].SwitchOn()
		plan := f.succeeds(Plan(t.Context(), f.options()))
		assert.Equal(t, "recover", simHost(plan, "e1").Plan[0].Name)
		f.expect(f.apply(), "m1=ok e1=changed")
		f.expectSteps("e1", "recover kubeadm-join start-hub")
	})
}

func TestSimNoRollbackLeavesAFailedHostAsItIs(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		f.hosts["e1"].FailAt("await_hub", "no hub")
		options := f.options()
		options.NoRollback = true
		summary, _ := Apply(t.Context(), options)
		f.expect(summary, "m1=changed e1=failed")
		assert.True(t, f.hosts["e1"].HasOpenTransaction())
		assert.Empty(t, f.callers("undo"))
	})
}

func TestSimAnInterruptedJoinIsRolledBack(t *testing.T) {
	simulate(t, "m1", func(t *testing.T, f *simFleet) {
		f.apply()
		f.add("e1")
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		f.hosts["e1"].Before("await_hub", interrupt)
		summary, _ := Join(ctx, f.options())
		f.expect(summary, "e1=rolled-back")
		f.expectBlank("e1")
		assert.Nil(t, f.api().Node("e1"))
	})
}

func TestSimMaxFailuresStopsHostsThatHaveNotStarted(t *testing.T) {
	simulate(t, "m1", func(t *testing.T, f *simFleet) {
		f.apply()
		f.add("e1 e2 e3")
		f.hosts["e2"].FailAt("run_kubeadm join", "no")
		options := f.options()
		options.Serial, options.MaxFailures = Amount{Value: 1}, &Amount{}
		summary, _ := Join(t.Context(), options)
		f.expect(summary, "e1=changed e2=rolled-back e3=skipped")
		f.expectBlank("e2", "e3")
	})
}

func TestSimThreeMastersJoinOneAtATime(t *testing.T) {
	simulate(t, "m1 m2 m3 e1", func(t *testing.T, f *simFleet) {
		f.expect(f.apply(), "m1=changed m2=changed m3=changed e1=changed")
		assert.Equal(t, []string{"m1"}, f.callers("run_kubeadm init"))
		assert.ElementsMatch(t, []string{"m1", "m2", "m3"}, f.api().EtcdMembers())

		f.hosts["m1"].SwitchOff()
		summary, _ := Apply(t.Context(), f.options())
		f.expect(summary, "m1=unreachable m2=ok m3=ok e1=ok")
		f.expectOnlyLooked()
	})
}

func TestSimNoSecondClusterIsBuilt(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		_, err := Join(t.Context(), f.options())
		require.ErrorContains(t, err, "no master runs a cluster")
		f.apply()

		f.cluster["name"] = "other"
		_, err = Apply(t.Context(), f.options())
		f.expectRefusal(err, "this is another cluster")
		f.cluster["name"] = "sim"

		f.add("m2")
		f.hosts["m1"].SwitchOff()
		_, err = Apply(t.Context(), f.options())
		require.ErrorContains(t, err, "no master answers for the cluster")
		f.expectNoChange()

		f.unlist("m1")
		_, err = Apply(t.Context(), f.options())
		f.expectRefusal(err, "a new one would strand them: e1")
	})
}
