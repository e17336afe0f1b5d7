package plays

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
)

// refusers lists the masters whose rule has the node.
func (f *simFleet) refusers(node string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(f.listed), func(name string) bool { return !f.hosts[name].Refuses(node) }), " ")
}

func (f *simFleet) forget(hosts ...string) Summary {
	f.t.Helper()
	for _, name := range hosts {
		f.hosts[name].SwitchOff()
	}
	time.Sleep(time.Minute)
	return f.succeeds(Reset(f.t.Context(), f.options(hosts...), ResetOptions{ForgetUnreachable: true}))
}

func (f *simFleet) revoke(names ...string) (Summary, error) {
	return Revoke(f.t.Context(), f.options(), RevokeOptions{Nodes: names})
}

func TestSimARemovedBoxStaysOutUntilItIsJoinedAnew(t *testing.T) {
	simulate(t, "m1 m2 e1 e2 e3", func(t *testing.T, f *simFleet) {
		f.apply()
		f.expect(f.forget("e1", "e2"), "e1=changed e2=changed")
		assert.Equal(t, []string{"m1", "m2"}, f.callers("put_denylist"), "once for both")
		assert.Equal(t, "m1 m2", f.refusers("e2"))
		assert.Empty(t, f.refusers("e3"))
		assert.Contains(t, f.api().Names("validatingadmissionpolicies"), "yurtfleet-denylist")

		f.hosts["e1"].SwitchOn()
		f.hosts["e2"].SwitchOn()
		summary, _ := Apply(t.Context(), f.options())
		f.expect(summary, "m1=ok m2=ok e1=failed e2=failed e3=ok")
		f.expectNoChange()
		require.ErrorContains(t, simHost(summary, "e1").Err, "stays out")

		f.succeeds(Reset(t.Context(), f.options("e1", "e2"), ResetOptions{}))
		f.hosts["e2"].FailAt("await_hub", "the hub does not start")
		summary, _ = Apply(t.Context(), f.options("e1", "e2"))
		f.expect(summary, "e1=changed e2=rolled-back")
		assert.Empty(t, f.refusers("e1"))
		assert.Equal(t, "m1 m2", f.refusers("e2"), "its join did not last")

		f.hosts["e2"].Mend()
		f.apply()
		assert.NotContains(t, f.api().Names("validatingadmissionpolicies"), "yurtfleet-denylist")
		f.expect(f.apply(), "m1=ok m2=ok e1=ok e2=ok e3=ok")
		f.expectOnlyLooked()
	})
}

func TestSimARemovedMasterIsInNoRule(t *testing.T) {
	simulate(t, "m1 m2 m3", func(t *testing.T, f *simFleet) {
		f.apply()
		f.forget("m3")
		assert.Empty(t, f.refusers("m3"))
		assert.Contains(t, f.api().Names("validatingadmissionpolicies"), "yurtfleet-denylist")
		f.unlist("m3")
		_, err := f.revoke("m3")
		f.expectRefusal(err, "m3 is a master")
		f.add("m3") // a blank one
		f.expect(f.apply(), "m1=changed m2=changed m3=changed")
		f.expectSteps("m3", "allow-node kubeadm-join")
	})
}

func TestSimRevoke(t *testing.T) {
	simulate(t, "m1 m2 m3 e1 e2", func(t *testing.T, f *simFleet) {
		f.apply()
		f.api().Put("pods", `{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: till}, spec: {nodeName: e1, volumes: [{name: a, secret: {secretName: card}}]}}`)
		for name, refusal := range map[string]string{"m2": "m2 is a master", "e9": `no node "e9"`} {
			_, err := f.revoke(name)
			f.expectRefusal(err, refusal)
		}

		f.hosts["m1"].FailAt("put_denylist", "it refuses m1 too")
		summary, err := f.revoke("E1")
		require.ErrorContains(t, err, "the other masters are left as they are")
		assert.Equal(t, []string{"m1"}, f.callers("put_denylist"))
		assert.Equal(t, []string{"shop/card"}, simHost(summary, "e1").Secrets)

		f.hosts["m1"].Mend()
		f.hosts["m3"].SwitchOff()
		summary, err = f.revoke("e1")
		require.ErrorContains(t, err, "the master m3 is not listed, or does not answer")
		f.expect(summary, "m1=changed m2=changed m3=unreachable e1=failed")
		assert.Equal(t, []string{"m1", "m2"}, slices.Sorted(slices.Values(f.callers("end_watches"))))
		assert.Zero(t, f.hosts["e1"].Logins(), "the stolen box is never contacted")
		assert.Nil(t, f.api().Node("e1"))

		f.hosts["m3"].SwitchOn()
		summary, _ = Status(t.Context(), f.options("m2", "m3"))
		f.expect(summary, "m2=ok m3=failed")
		summary = f.succeeds(f.revoke("e1"))
		f.expect(summary, "m1=ok m2=ok m3=changed e1=ok")
		assert.Equal(t, []string{"shop/card"}, simHost(summary, "e1").Secrets, "although the pod is gone")

		f.succeeds(Reset(t.Context(), f.options("e1"), ResetOptions{}))
		summary, _ = Apply(t.Context(), f.options("e1"))
		require.ErrorContains(t, simHost(summary, "e1").Err, "is revoked")

		f.unlist("e1")
		f.add("m4")
		f.hosts["m4"].Before("run_kubeadm join", func() { assert.Empty(t, f.hosts["m4"].File(cluster.RuleFile)) })
		f.apply()
		assert.Equal(t, "m1 m2 m3 m4", f.refusers("e1"))
		assert.Empty(t, f.callers("end_watches"))
	})
}

func TestSimNoOlderBackupBringsARevokedNodeBack(t *testing.T) {
	simulate(t, "m1 e1 e2", func(t *testing.T, f *simFleet) {
		f.apply()
		backup := RestoreOptions{Path: f.backUp()}
		f.succeeds(f.revoke("e1"))
		f.unlist("e1")
		_, err := Restore(t.Context(), f.options(), backup)
		f.expectRefusal(err, "older than the revocation of e1")

		f.cluster["revoked"] = "[e1]"
		f.hosts["m1"].FailAt("restore_snapshot", "the disk is full")
		summary, _ := Restore(t.Context(), f.options(), backup)
		require.Error(t, simHost(summary, "m1").Err)
		f.hosts["m1"].Mend()
		f.hosts["m1"].Before("put_denylist", func() { t.Error("the rule came only after the API server had started") })
		f.succeeds(Restore(t.Context(), f.options(), backup))
		assert.Equal(t, "m1", f.refusers("e1"))
		assert.Equal(t, []string{"e2", "m1"}, f.api().Names("nodes"))
		assert.Equal(t, []string{"m1"}, f.callers("end_watches"), "the backup had its pods, whose tokens worked")
		f.expect(f.apply(), "m1=ok e2=ok")
	})
}

func TestSimARestoreKeepsRemovalsAndJoinsSinceItsBackup(t *testing.T) {
	simulate(t, "m1 e1 e2", func(t *testing.T, f *simFleet) {
		f.apply()
		f.forget("e2")
		backup := RestoreOptions{Path: f.backUp()}
		f.hosts["e2"].SwitchOn()
		f.succeeds(Reset(t.Context(), f.options("e2"), ResetOptions{}))
		f.apply()
		f.forget("e1")
		f.unlist("e1")
		f.succeeds(Restore(t.Context(), f.options(), backup))
		assert.Equal(t, "m1", f.refusers("e1"))
		assert.Empty(t, f.refusers("e2"))
		assert.Equal(t, []string{"e2", "m1"}, f.api().Names("nodes"))
	})
}

func TestSimAJoinThatFailsLeavesItsNameAsItWas(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		f.apply()
		f.forget("e1")
		f.unlist("e1")
		f.succeeds(Reset(t.Context(), f.options(), ResetOptions{Nodes: []string{"m2"}})) // as a worker's name
		f.add("e1 m2")
		f.hosts["e1"].CutPowerAt("run_kubeadm join", 10*time.Hour)
		f.hosts["m2"].FailAt("run_kubeadm join", "it cannot join")
		summary, _ := Apply(t.Context(), f.options())
		f.expect(summary, "m1=changed m2=rolled-back e1=failed")
		assert.Equal(t, "m1", f.refusers("e1"), "although its host is lost")
		assert.Equal(t, "m1", f.refusers("m2"), "although its host was to be a master")
	})
}

func TestSimAMasterThatARevocationHasNotReachedIsNamed(t *testing.T) {
	simulate(t, "m1 m2 e1", func(t *testing.T, f *simFleet) {
		f.apply()
		f.unlist("e1")
		f.cluster["revoked"] = "[e1]"
		f.succeeds(Apply(t.Context(), f.options("m1")))
		assert.Contains(t, f.warnings("m2"), "may still let in a revoked node")
		assert.Empty(t, f.warnings("m1"))
	})
}

func TestSimTheUsersOwnFlagsWin(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		f.cluster["apiServer"] = "{args: {authorization-mode: 'Node,RBAC', encryption-provider-config: /etc/mine.yaml}}"
		f.apply()
		assert.Contains(t, f.warnings("cluster"), "its key can still read")
		assert.Contains(t, f.warnings("cluster"), "no backup has it")
		var config corev1.ConfigMap
		require.True(t, f.api().Get("configmaps", "kube-system", "kubeadm-config", &config))
		assert.NotContains(t, config.Data["ClusterConfiguration"], cluster.KeyFolder)
		assert.Empty(t, f.hosts["m1"].File(cluster.EncryptionFile))

		f.backUp()
		assert.Contains(t, f.warnings("m1"), "the backup lacks the key")
		_, err := f.revoke("e1")
		require.ErrorContains(t, err, "authorization flags of your own")
		assert.Nil(t, f.api().Node("e1"))
		assert.Empty(t, f.callers("end_watches"))
	})
}

func TestSimOnlyMastersAndBackupsHaveTheKeyOfTheSecrets(t *testing.T) {
	simulate(t, "m1 m2 e1", func(t *testing.T, f *simFleet) {
		f.apply()
		file := f.hosts["m1"].File(cluster.EncryptionFile)
		_, key, found := strings.Cut(file, `secret: "`)
		require.True(t, found, file)
		key, _, _ = strings.Cut(key, `"`)
		assert.Len(t, key, 44)
		assert.Equal(t, file, f.hosts["m2"].File(cluster.EncryptionFile))
		assert.Empty(t, f.hosts["e1"].File(cluster.EncryptionFile))
		for _, call := range f.Calls() {
			assert.NotContains(t, strings.Join(call.Words, " "), key)
		}
		for _, name := range []string{"yurtfleet", "kubeadm-config"} {
			var record corev1.ConfigMap
			require.True(t, f.api().Get("configmaps", "kube-system", name, &record))
			assert.NotContains(t, record.String(), key)
		}

		backup := RestoreOptions{Path: f.backUp()}
		f.succeeds(Reset(t.Context(), f.options("m1", "m2"), ResetOptions{All: true}))
		f.succeeds(Restore(t.Context(), f.options(), backup))
		assert.Equal(t, file, f.hosts["m2"].File(cluster.EncryptionFile))
	})
}

func TestSimAMasterGetsALostRuleBack(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		f.apply()
		f.forget("e1")
		f.hosts["m1"].WriteFile(cluster.RuleFile, "")
		f.hosts["m1"].WriteFile("/etc/kubernetes/manifests/kube-apiserver.yaml", "")
		f.succeeds(Apply(t.Context(), f.options("m1")))
		f.expectSteps("m1", "revive-master write-denylist")
		assert.Equal(t, "m1", f.refusers("e1"))
	})
}
