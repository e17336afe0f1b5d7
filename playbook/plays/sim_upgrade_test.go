package plays

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

// expectVersion checks the kubelet and kube-proxy on each host.
func (f *simFleet) expectVersion(version string, hosts ...string) {
	f.t.Helper()
	for _, name := range hosts {
		assert.Equal(f.t, "v"+version, f.api().Node(name).Status.NodeInfo.KubeletVersion, name)
		assert.False(f.t, f.api().Node(name).Spec.Unschedulable, name)
		var proxy corev1.Pod
		require.True(f.t, f.api().Get("pods", "kube-system", "kube-proxy-"+name, &proxy))
		assert.Equal(f.t, "registry.k8s.io/kube-proxy:v"+version, proxy.Spec.Containers[0].Image, name)
	}
}

func TestSimAnUpgradeTakesTheMastersFirst(t *testing.T) {
	simulate(t, "m1 m2 m3 c1 e1", func(t *testing.T, f *simFleet) {
		f.apply()
		f.cluster["kubernetes"] = simNew
		f.expect(f.succeeds(Plan(t.Context(), f.options())), "m1=changed m2=changed m3=changed c1=changed e1=changed")
		f.expectOnlyLooked()

		f.expect(f.apply(), "m1=changed m2=changed m3=changed c1=changed e1=changed")
		f.expectSteps("m1", "stage-upgrade snapshot-etcd prepare-upgrade begin-upgrade kubeadm-upgrade install-kubelet verify-upgrade")
		f.expectSteps("c1", "stage-upgrade prepare-upgrade kubeadm-upgrade install-kubelet verify-upgrade open-node")
		assert.Equal(t, []string{"m1", "m2", "m3"}, f.callers("start_unit kubelet.service")[:3])
		assert.Equal(t, 1, f.mostAtOnce("kubeadm-upgrade", "m"))
		assert.Equal(t, []string{"m1"}, f.callers("save_snapshot"))
		f.expectVersion(simNew, f.listed...)

		f.expect(f.apply(), "m1=ok m2=ok m3=ok c1=ok e1=ok")
		f.expectOnlyLooked()

		path := filepath.Join(f.dir, "before.tar")
		f.succeeds(Backup(t.Context(), f.options(), BackupOptions{Path: path, BeforeUpgrade: true}))
		assert.FileExists(t, path)

		f.cluster["kubernetes"] = simOld
		_, err := Apply(t.Context(), f.options())
		f.expectRefusal(err, "cannot be downgraded")
	})
}

func TestSimAnUpgradeStopsAtAFailedCanary(t *testing.T) {
	simulate(t, "m1 e1 e2 e3", func(t *testing.T, f *simFleet) {
		f.apply()
		f.cluster["kubernetes"] = simNew
		f.hosts["e1"].FailAt("await_kubelet", "kubelet keeps exiting")
		summary, _ := Apply(t.Context(), f.options())
		f.expect(summary, "m1=changed e1=rolled-back e2=skipped e3=skipped")
		f.expectVersion(simOld, "e1", "e2", "e3")

		f.hosts["e1"].Mend()
		f.expect(f.apply(), "m1=ok e1=changed e2=changed e3=changed")
		f.expectVersion(simNew, f.listed...)
	})
}

func TestSimAnUpgradeNeedsAllMasters(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		f.apply()
		f.cluster["kubernetes"] = simNew
		_, err := Apply(t.Context(), f.options("e1"))
		f.expectRefusal(err, "this run cannot upgrade m1")

		f.hosts["m1"].FailAt("upgrade_master", "etcd did not come back")
		summary, err := Apply(t.Context(), f.options())
		require.ErrorContains(t, err, "no other host goes on, as m1 has failed")
		f.expect(summary, "m1=failed e1=skipped")
		assert.Empty(t, f.callers("upgrade_node"))

		f.hosts["m1"].Mend()
		f.apply()
		f.expectVersion(simNew, "m1", "e1")
	})
}

func TestSimAWorkerThatIsOffIsUpgradedLater(t *testing.T) {
	simulate(t, "m1 e1 e2", func(t *testing.T, f *simFleet) {
		f.apply()
		f.cluster["kubernetes"] = simNew
		f.hosts["e1"].SwitchOff()
		summary, err := Apply(t.Context(), f.options())
		require.NoError(t, err)
		f.expect(summary, "m1=changed e1=unreachable e2=changed")
		f.expectVersion(simOld, "e1")

		f.hosts["e1"].SwitchOn()
		f.expect(f.apply(), "m1=ok e1=changed e2=ok")
		f.expectVersion(simNew, f.listed...)
	})
}
