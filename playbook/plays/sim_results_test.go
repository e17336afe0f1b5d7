package plays

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/test/sim"
)

// listAgent makes a DaemonSet with that image the first of two add-ons.
func (f *simFleet) listAgent(image string) {
	f.writeFile("agent.yaml", fmt.Sprintf(`apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec: {selector: {matchLabels: {app: agent}}, template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: agent, image: %q}]}}}
`, image))
	f.writeFile("prices.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: prices}\n")
	f.extra = "addons: [{name: agent, manifests: [./agent.yaml], preload: false}, {name: prices, manifests: [./prices.yaml]}]"
}

func (f *simFleet) agentImage() string {
	var set appsv1.DaemonSet
	if !f.api().Get("daemonsets", "default", "agent", &set) {
		return "none"
	}
	return set.Spec.Template.Spec.Containers[0].Image
}

func simAddons(summary Summary) string {
	results := []string{"cluster=" + string(summary.Cluster.Result)}
	for _, addon := range summary.Addons {
		results = append(results, addon.Name+"="+string(addon.Result))
	}
	return strings.Join(results, " ")
}

func TestSimAnAddonThatFailsIsRolledBack(t *testing.T) {
	simulate(t, "m1 e1 e2", func(t *testing.T, f *simFleet) {
		f.listAgent(sim.BrokenImage)
		summary, err := Apply(t.Context(), f.options())
		require.ErrorContains(t, err, "the DaemonSet agent has the pod agent-e1 on e1")
		assert.Equal(t, "cluster=failed agent=rolled-back prices=skipped", simAddons(summary))
		assert.Equal(t, "none", f.agentImage())
		summary, err = Status(t.Context(), f.options())
		require.ErrorContains(t, err, "add-on agent: it is not installed")
		assert.Equal(t, "cluster=ok agent=failed prices=failed", simAddons(summary))

		f.listAgent("agent:1")
		f.hosts["e2"].SwitchOff()
		time.Sleep(time.Minute)
		summary, err = Apply(t.Context(), f.options())
		require.NoError(t, err, "a node that is off is not waited for")
		assert.Equal(t, "cluster=changed agent=changed prices=changed", simAddons(summary))

		f.hosts["e2"].SwitchOn()
		f.listAgent(sim.BrokenImage)
		summary, _ = Apply(t.Context(), f.options())
		assert.Equal(t, "cluster=failed agent=rolled-back prices=ok", simAddons(summary))
		assert.Equal(t, "agent:1", f.agentImage())
		assert.Equal(t, "cluster=ok agent=ok prices=ok", simAddons(f.succeeds(Status(t.Context(), f.options()))))

		options := f.options()
		options.NoRollback = true
		summary, _ = Apply(t.Context(), options)
		assert.Equal(t, "cluster=failed agent=failed prices=ok", simAddons(summary))
		summary, _ = Status(t.Context(), f.options())
		assert.Equal(t, "cluster=ok agent=failed prices=ok", simAddons(summary))
		assert.Equal(t, "cluster=", simAddons(f.succeeds(Status(t.Context(), f.options("e1")))))
	})
}

func TestSimAnAddonThatIsNotWaitedForIsNotCalledOK(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		f.listAgent(sim.BrokenImage)
		f.extra = "addons: [{name: agent, manifests: [./agent.yaml], preload: false, wait: false}]"
		f.apply()
		assert.Equal(t, "cluster=ok agent=skipped", simAddons(f.apply()))
		assert.Contains(t, f.warnings("cluster"), "agent does not run as it should")
	})
}

func TestSimAnAddonsDeletedObjectComesBack(t *testing.T) {
	simulate(t, "m1", func(t *testing.T, f *simFleet) {
		f.listAgent("agent:1")
		f.apply()
		assert.Equal(t, "cluster=ok agent=ok prices=ok", simAddons(f.apply()))
		f.expectOnlyLooked()

		f.api().Delete("configmaps", "default", "prices")
		f.succeeds(Status(t.Context(), f.options()))
		assert.Contains(t, f.warnings("cluster"), "the ConfigMap prices is missing")
		assert.Equal(t, "cluster=changed agent=ok prices=changed", simAddons(f.apply()))
		assert.Contains(t, f.api().Names("configmaps"), "default/prices")
	})
}

func TestSimNoTakeoverLosesValues(t *testing.T) {
	simulate(t, "m1", func(t *testing.T, f *simFleet) {
		f.writeFile("Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
		f.extra = "addons: [{name: shop, chart: ., values: {till: {count: 3, colour: red}}}]"
		f.apply()
		var record corev1.ConfigMap
		require.True(t, f.api().Get("configmaps", "kube-system", "yurtfleet", &record))
		f.api().Put("configmaps", strings.Replace(simJSON(t, record), `"addons.json"`, `"lost"`, 1)) // so that the release is someone else's

		f.extra = "addons: [{name: shop, chart: ., values: {till: {count: 4}}}]"
		_, err := Apply(t.Context(), f.options())
		require.ErrorContains(t, err, "has values that the inventory lacks: till.colour")
		f.extra = "addons: [{name: shop, chart: ., values: {till: {count: 4, colour: blue}}}]"
		f.apply()
	})
}

func TestSimManagerKeepsValuesGivenByHand(t *testing.T) {
	simulate(t, "m1", func(t *testing.T, f *simFleet) {
		f.cluster["yurtManager"] = "{values: {log: {level: 2}, qps: 9}}"
		f.apply()
		var record corev1.ConfigMap
		require.True(t, f.api().Get("configmaps", "kube-system", "yurtfleet", &record))
		record.Data["openyurt.json"] = strings.Replace(record.Data["openyurt.json"], `"qps"`, `"burst"`, 1) // so that qps is by hand
		f.api().Put("configmaps", simJSON(t, record))

		delete(f.cluster, "yurtManager")
		f.apply()
		assert.Contains(t, f.warnings("cluster"), "keeps the values that it was given by hand: qps;")
	})
}

func simJSON(t *testing.T, object any) string {
	text, err := json.Marshal(object)
	require.NoError(t, err)
	return string(text)
}

func TestSimASelectionConfinesTheRun(t *testing.T) {
	simulate(t, "m1 e1 e2", func(t *testing.T, f *simFleet) {
		f.listAgent("agent:1")
		f.apply()
		f.listAgent("agent:2")
		f.cluster["kubeProxy"], f.cluster["yurtManager"] = "{config: {mode: nftables}}", "{values: {log: {level: 2}}}"
		assert.False(t, HasWork(f.succeeds(Plan(t.Context(), f.options("e2"))).ClusterPlan))
		summary := f.succeeds(Apply(t.Context(), f.options("e2")))
		f.expectOnlyLooked()
		assert.Equal(t, "cluster=ok agent=skipped", simAddons(summary), "it has not looked at the other's pods")
		for _, step := range []string{"addon agent", "configure-kube-proxy", "upgrade-yurt-manager"} {
			assert.Contains(t, f.warnings("cluster"), step+" has a change, but")
		}

		f.cluster["network"] = "{edgeDNS: false}"
		f.succeeds(Apply(t.Context(), f.options("e2")))
		assert.Contains(t, f.warnings("cluster"), "install-edge-dns has a change, but")
		assert.Contains(t, f.api().Names("daemonsets"), "kube-system/edge-dns")

		f.succeeds(Apply(t.Context(), f.options("m1", "e*")))
		assert.NotContains(t, f.api().Names("daemonsets"), "kube-system/edge-dns")
		assert.Equal(t, "agent:2", f.agentImage(), "that selects all")
	})
}

func TestSimStatusWarnsOfAnUnlistedNode(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		f.apply()
		f.unlist("e1")
		f.succeeds(Status(t.Context(), f.options()))
		assert.Contains(t, f.warnings("e1"), "yurtfleet revoke e1")
	})
}

func TestSimATokenThatStaysUndoesNoJoin(t *testing.T) {
	simulate(t, "m1", func(t *testing.T, f *simFleet) {
		f.apply()
		f.add("e1")
		f.api().Refuse(http.MethodDelete, "secrets")
		f.expect(f.apply(), "m1=changed e1=changed")
		assert.Len(t, f.callers("run_kubeadm join"), 1)
		assert.Contains(t, f.warnings("e1"), "stays until it expires")
	})
}

func TestSimAWatchThatIsRefusedLeavesATrace(t *testing.T) {
	simulate(t, "m1", func(t *testing.T, f *simFleet) {
		f.apply()
		f.api().Refuse(http.MethodGet, "nodes")
		_, err := Apply(t.Context(), f.options())
		require.ErrorContains(t, err, "nodes is forbidden")
	})
}

func TestSimAFailedDownloadIsNoUsageError(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	f := newSimFleet(t, "m1")
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	delete(f.cluster, "bundle")
	f.extra = fmt.Sprintf("addons: [{name: shop, repository: %q, chart: shop, version: 1.0.0}]", server.URL)
	_, err := Apply(t.Context(), f.options())
	require.ErrorContains(t, err, "add-on shop")
	assert.NotErrorAs(t, err, new(UsageError))
}

func TestSimNodesLoseTheRightToAllConfigMaps(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		resources := func() (all []string) {
			var role rbacv1.ClusterRole
			require.True(t, f.api().Get("clusterroles", "", "yurt-hub", &role))
			for _, rule := range role.Rules {
				all = append(all, rule.Resources...)
			}
			return all
		}
		f.apply()
		assert.Equal(t, []string{"endpoints"}, resources())

		f.api().Delete("roles", "kube-system", "yurt-hub-configmaps")
		f.api().Put("clusterroles", `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: yurt-hub}, rules: [{resources: [configmaps, events]}]}`)
		assert.Equal(t, playbook.Changed, f.apply().Cluster.Result)
		assert.Equal(t, []string{"events"}, resources())
		assert.Contains(t, f.api().Names("roles"), "kube-system/yurt-hub-configmaps")
	})
}

func TestSimAnInventoryWithoutANameTakesNoNamedClusterApart(t *testing.T) {
	simulate(t, "m1", func(t *testing.T, f *simFleet) {
		f.apply()
		delete(f.cluster, "name")
		_, err := Reset(t.Context(), f.options(), ResetOptions{All: true})
		f.expectRefusal(err, "m1 runs the cluster sim, and the inventory names none")
		f.succeeds(Restore(t.Context(), f.options(), RestoreOptions{Path: f.backUp()}))
	})
}
