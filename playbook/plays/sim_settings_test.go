package plays

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook"
)

func TestSimApplyMendsDrift(t *testing.T) {
	simulate(t, "m1 e1 e2", func(t *testing.T, f *simFleet) {
		f.apply()
		const config, manifest = "/var/lib/kubelet/config.yaml", "/etc/kubernetes/manifests/kube-apiserver.yaml"
		before := f.hosts["e1"].Contents()
		f.hosts["e1"].WriteFile(config, "edited\n")
		f.api().Delete("nodes", "", "e2")

		plan := f.succeeds(Plan(t.Context(), f.options()))
		f.expect(plan, "m1=ok e1=changed e2=changed")
		var diffs string
		for _, step := range simHost(plan, "e1").Plan {
			for _, diff := range step.Diffs {
				diffs += diff.Unified
			}
		}
		assert.Contains(t, diffs, "-edited\n")

		f.expect(f.apply(), "m1=ok e1=changed e2=changed")
		assert.Equal(t, before, f.hosts["e1"].Contents())
		f.expectSteps("e2", "register-node label-node")

		f.hosts["m1"].WriteFile(manifest, "")
		plan, err := Plan(t.Context(), f.options())
		require.ErrorContains(t, err, "apply starts with the steps shown")
		assert.Equal(t, "revive-master", simHost(plan, "m1").Plan[0].Name)
		f.expect(f.apply(), "m1=changed e1=ok e2=ok")
		assert.NotEmpty(t, f.hosts["m1"].File(manifest))
	})
}

func TestSimNewSettingsReachOneMasterAtATime(t *testing.T) {
	simulate(t, "m1 m2 m3", func(t *testing.T, f *simFleet) {
		f.apply()
		f.cluster["apiServer"], f.cluster["etcd"] = "{args: {event-ttl: 24h}}", "{args: {quota-backend-bytes: 4000000000}}"
		f.cluster["kubeProxy"] = "{config: {mode: nftables}}"
		plan := f.succeeds(Plan(t.Context(), f.options()))
		f.expect(plan, "m1=changed m2=changed m3=changed")
		assert.True(t, HasWork(plan.ClusterPlan))

		for _, h := range f.hosts {
			h.FailAt("regenerate_static_pod kube-apiserver", "it exited with its new settings")
		}
		_, _ = Apply(t.Context(), f.options())
		assert.Len(t, f.callers("regenerate_static_pod kube-apiserver"), 1, "the first failure spares the others")

		for _, h := range f.hosts {
			h.Mend()
		}
		f.expect(f.apply(), "m1=changed m2=changed m3=changed")
		assert.Len(t, f.callers("regenerate_static_pod etcd"), 3)
		assert.Empty(t, f.callers("regenerate_static_pod kube-scheduler"))
		var proxy corev1.ConfigMap
		require.True(t, f.api().Get("configmaps", "kube-system", "kube-proxy", &proxy))
		assert.Contains(t, proxy.Data["config.conf"], "mode: nftables")

		f.expect(f.apply(), "m1=ok m2=ok m3=ok")
		f.expectOnlyLooked()

		f.cluster["network"] = "{podCIDR: 10.50.0.0/16}"
		_, err := Apply(t.Context(), f.options())
		f.expectRefusal(err, "cluster.network.podCIDR is 10.50.0.0/16")
	})
}

func TestSimProxySettingsComeBackAfterARunThatWasCutShort(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		f.apply()
		config := func() string {
			var proxy corev1.ConfigMap
			require.True(t, f.api().Get("configmaps", "kube-system", "kube-proxy", &proxy))
			return proxy.Data["config.conf"]
		}
		f.cluster["kubeProxy"] = "{config: {mode: nftables}}"
		options := f.options()
		options.Events = func(e playbook.Event) {
			if e.Kind == playbook.StepStarted && e.Step == "configure-kube-proxy" { // it is cut off during the trial
				time.AfterFunc(time.Second, func() { f.api().Refuse(http.MethodPatch, "configmaps") })
			}
		}
		_, err := Apply(t.Context(), options)
		require.ErrorContains(t, err, `"kube-proxy" is forbidden`)
		require.Contains(t, config(), "nftables")

		f.api().Relent()
		f.api().Refuse(http.MethodDelete, "pods") // so the next trial fails
		_, err = Apply(t.Context(), f.options())
		require.ErrorContains(t, err, "is forbidden")
		assert.NotContains(t, config(), "nftables")
	})
}

func TestSimLabelsAndPoolsFollowTheInventory(t *testing.T) {
	simulate(t, "m1 e1 north-1", func(t *testing.T, f *simFleet) {
		f.perHost["e1"] = `labels: {screen: touch}, taints: ["till=yes:NoSchedule"]`
		f.apply()
		assert.Equal(t, "touch", f.api().Node("e1").Labels["screen"])
		assert.Len(t, f.api().Node("e1").Spec.Taints, 1)

		delete(f.perHost, "e1")
		options := f.options()
		options.Inventory.Hosts[1].Pool = "north"
		f.expect(f.succeeds(Apply(t.Context(), options)), "m1=ok e1=changed north-1=ok")
		moved := f.api().Node("e1")
		assert.Equal(t, "north", moved.Labels[kube.PoolLabel])
		assert.NotContains(t, moved.Labels, "screen")
		assert.Empty(t, moved.Spec.Taints)
	})
}

func TestSimFilesAndHooksComeAndGo(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		const hooks = "hooks: {beforeJoin: one, afterJoin: two, beforeReset: three, afterReset: four}\n"
		f.hosts["e1"].WriteFile("/etc/motd", "theirs")
		f.extra = hooks + `files: [{path: /etc/motd, content: "{{.Name}} of {{.Cluster}}"}]`
		f.hosts["e1"].FailAt("check_login", "permission denied")
		summary, _ := Apply(t.Context(), f.options())
		f.expect(summary, "m1=changed e1=rolled-back")
		require.ErrorContains(t, simHost(summary, "e1").Err, "a new login does not work")
		assert.Equal(t, "theirs", f.hosts["e1"].File("/etc/motd"))

		f.hosts["e1"].Mend()
		f.apply()
		f.expectSteps("e1", "put-files before-join:1 kubeadm-join after-join:1")
		assert.Equal(t, "e1 of sim", f.hosts["e1"].File("/etc/motd"))
		f.expect(f.apply(), "m1=ok e1=ok")

		f.extra = hooks
		f.expect(f.apply(), "m1=changed e1=changed")
		assert.Empty(t, f.callers("run_hook"), "a hook runs once")
		assert.Equal(t, "theirs", f.hosts["e1"].File("/etc/motd"))

		f.succeeds(Reset(t.Context(), f.options("e1"), ResetOptions{}))
		f.expectSteps("e1", "before-reset:1 restore-host after-reset:1")
	})
}

func TestSimAnAddonIsInstalledUpgradedAndRemoved(t *testing.T) {
	simulate(t, "m1", func(t *testing.T, f *simFleet) {
		write := func(value string) {
			f.writeFile("policy.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: policy, namespace: default}\ndata: {key: "+value+"}\n")
		}
		f.extra = "addons: [{name: policy, manifests: [./policy.yaml]}]"
		for _, value := range []string{"first", "second"} {
			write(value)
			f.apply()
			var policy corev1.ConfigMap
			require.True(t, f.api().Get("configmaps", "default", "policy", &policy))
			assert.Equal(t, value, policy.Data["key"])
		}
		f.apply()
		f.expectOnlyLooked()

		f.extra = ""
		f.apply()
		assert.Contains(t, f.warnings("cluster"), "the add-on policy stays")

		f.extra = "addons: [{name: policy, manifests: [./policy.yaml], enabled: false}]"
		f.apply()
		assert.NotContains(t, f.api().Names("configmaps"), "default/policy")
	})
}

func TestSimRavenAndTheManagersValuesCanChange(t *testing.T) {
	simulate(t, "m1 c1 e1", func(t *testing.T, f *simFleet) {
		f.apply()
		f.cluster["raven"], f.cluster["yurtManager"] = "true", "{values: {log: {level: 4}}}"
		f.apply()
		f.expectSteps("m1", "prepare-raven configure-control-plane")
		f.expectSteps("cluster", "upgrade-yurt-manager install-raven arrange-gateways await-raven")
		assert.Equal(t, []string{"yurtfleet.cloud"}, f.api().Names("gateways"))
		assert.Equal(t, "yurtfleet.cloud", f.api().Node("c1").Labels[kube.GatewayLabel])
		f.apply()
		f.expectOnlyLooked()

		_, err := Revert(t.Context(), f.options(), RevertOptions{All: true})
		f.expectRefusal(err, "OpenYurt cannot go while Raven is on")

		f.cluster["raven"] = "false"
		f.apply()
		assert.Empty(t, f.api().Names("gateways"))
		assert.NotContains(t, strings.Join(f.api().Names("daemonsets"), " "), "raven")
	})
}

func TestSimASiteGetsEachArtifactOverItsUplinkOnce(t *testing.T) {
	simulate(t, "m1 e1 e2 e3", func(t *testing.T, f *simFleet) {
		f.cluster["network"] = "{cni: bridge}"
		for _, name := range f.listed[1:] {
			f.perHost[name] = "site: north"
		}
		f.expect(f.apply(), "m1=changed e1=changed e2=changed e3=changed")
		f.expectSteps("e1", "kubeadm-join start-bridge")
		uploads := map[string]int{}
		for _, call := range f.Calls() {
			if call.Is("upload") && call.Host != "m1" {
				uploads[call.Words[1]]++
			}
		}
		require.NotEmpty(t, uploads)
		for path, count := range uploads {
			assert.Equal(t, 1, count, path)
		}
	})
}

func TestSimExpiredCertificatesAreRenewed(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		const day = 24 * time.Hour
		f.apply()
		time.Sleep(350 * day)
		f.expect(f.succeeds(Certificates(t.Context(), f.options())), "m1=ok e1=ok")
		assert.Contains(t, f.warnings("e1"), "kubelet in 14 days")
		f.expectOnlyLooked()

		time.Sleep(20 * day)
		summary, _ := Certificates(t.Context(), f.options())
		f.expect(summary, "m1=failed e1=failed")
		_, err := Apply(t.Context(), f.options())
		require.ErrorContains(t, err, "the API's certificate has expired")

		f.expect(f.succeeds(RenewCertificates(t.Context(), f.options())), "m1=changed e1=changed")
		f.expectSteps("e1", "renew-kubelet-certificate renew-hub-certificate")
		for _, h := range f.succeeds(Certificates(t.Context(), f.options())).Hosts {
			for _, certificate := range h.Certificates {
				assert.GreaterOrEqual(t, certificate.DaysLeft, 364, "%s of %s", certificate.Name, h.Name)
			}
		}
	})
}

func TestSimARenewalStopsAtAMasterThatFails(t *testing.T) {
	simulate(t, "m1 m2 m3 e1", func(t *testing.T, f *simFleet) {
		f.apply()
		f.hosts["m2"].FailAt("renew_master_certificates", "kubeadm failed")
		summary, _ := RenewCertificates(t.Context(), f.options())
		f.expect(summary, "m1=changed m2=rolled-back m3=skipped e1=skipped")
	})
}
