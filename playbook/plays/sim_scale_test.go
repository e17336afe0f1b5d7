package plays

// The times here are on a fake clock, so they count the waits that a run takes in turn.

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook"
)

func (f *simFleet) count(method, resource string) (requests int) {
	for _, request := range f.Requests() {
		if request.Method == method && request.Resource == resource {
			requests++
		}
	}
	return requests
}

// took returns how long a step of the cluster's took in the last run.
func (f *simFleet) took(step string) time.Duration {
	for _, event := range f.eventsOf(playbook.StepDone, "cluster") {
		if event.Step == step {
			return event.Took
		}
	}
	require.FailNow(f.t, "the step did not run", step)
	return 0
}

func TestSimStatusWaitsForAllSilentKubeletsTogether(t *testing.T) {
	simulate(t, "m1 "+simShops(4, 3), func(t *testing.T, f *simFleet) {
		f.apply()
		f.api().Delay("GET", "nodes/proxy", time.Minute)
		options, began := f.options(), time.Now()
		options.Concurrency = 2
		summary := f.succeeds(Status(t.Context(), options))
		assert.Less(t, time.Since(began), 6*time.Second)
		for _, h := range summary.Hosts {
			assert.Equal(t, new(false), h.Node.Logs, h.Name)
		}
	})
}

func TestSimWritesForEachPoolOrNodeGoSideBySide(t *testing.T) {
	simulate(t, "m1", func(t *testing.T, f *simFleet) {
		const slow = 10 * time.Second
		f.apply()
		f.add(simShops(6, 1))
		for _, name := range f.listed[1:] {
			f.perHost[name] = "site: " + name
		}
		for _, write := range [][2]string{{"POST", "nodepools"}, {"DELETE", "nodepools"}, {"PATCH", "nodes"}, {"PATCH", "gateways"}, {"DELETE", "gateways"}, {"DELETE", "pods"}} {
			f.api().Delay(write[0], write[1], slow)
		}
		f.cluster["raven"] = "true"
		f.apply()
		assert.Less(t, f.took("create-pools"), 2*slow)
		assert.Less(t, f.took("arrange-gateways"), 3*slow, "the labels, and then the Gateways")
		assert.Len(t, f.api().Names("gateways"), 7)

		f.cluster["raven"], f.cluster["kubeProxy"] = "false", "{config: {mode: nftables}}"
		f.apply()
		assert.Less(t, f.took("remove-raven"), 3*slow)
		assert.Less(t, f.took("configure-kube-proxy"), 3*slow, "the canary, and then the rest")

		f.succeeds(Revert(t.Context(), f.options(), RevertOptions{All: true}))
		assert.Less(t, f.took("delete-pools"), 2*slow)
		assert.Empty(t, f.api().Names("nodepools"))
	})
}

func TestSimAJoinByTokenPollsOnlyTheNodesAtWork(t *testing.T) {
	simulate(t, "", func(t *testing.T, _ *simFleet) {
		pollsEach := func(hosts int) int {
			f := newSimFleet(t, "m1 e1")
			f.apply()
			value, ca := f.api().AddToken()
			hash, err := kube.HashCA([]byte(ca))
			require.NoError(t, err)
			f.listed = nil
			f.add(simShops(hosts, 1))
			options := f.options()
			options.Concurrency = 2
			f.succeeds(JoinByToken(t.Context(), options, Token{Server: f.hosts["m1"].Address, Value: value, CAHashes: []string{hash}}))
			return f.count("GET", "nodes") / hosts
		}
		assert.LessOrEqual(t, pollsEach(16), pollsEach(4)+1)
	})
}

func TestSimHubsThatFailTogetherShareOneListOfRequests(t *testing.T) {
	simulate(t, "m1", func(t *testing.T, f *simFleet) {
		f.apply()
		f.add(simShops(2, 3))
		f.api().Put("certificatesigningrequests", `{apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, metadata: {name: csr-1},
  spec: {signerName: kubernetes.io/kubelet-serving, username: "system:node:shop2-1"}}`)
		for _, name := range f.listed[1:] {
			f.hosts[name].FailAt("await_hub", "not ready")
		}
		summary, _ := Apply(t.Context(), f.options())
		require.ErrorContains(t, simHost(summary, "shop2-1").Err, "csr-1 is still pending")
		assert.NotContains(t, simHost(summary, "shop2-2").Err.Error(), "pending")
		assert.Equal(t, 1, f.count("GET", "certificatesigningrequests"))
	})
}

// addNodes gives the cluster Nodes that no inventory lists.
func (f *simFleet) addNodes(count int) {
	for i := range count {
		f.api().Put("nodes", fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: other-%d}, status: {nodeInfo: {kubeletVersion: v%s}}}", i, simOld))
	}
}

// expectSizes checks the controller manager's rate in kubeadm's configuration, and yurt-manager's limit on memory.
func (f *simFleet) expectSizes(wantQPS, wantMemory string) {
	f.t.Helper()
	var qps string
	var kubeadm corev1.ConfigMap
	require.True(f.t, f.api().Get("configmaps", "kube-system", "kubeadm-config", &kubeadm))
	if match := regexp.MustCompile(`name: kube-api-qps\s+value: "(\d+)"`).FindStringSubmatch(kubeadm.Data["ClusterConfiguration"]); match != nil {
		qps = match[1]
	}
	var manager appsv1.Deployment
	require.True(f.t, f.api().Get("deployments", "kube-system", "yurt-manager", &manager))
	assert.Equal(f.t, wantQPS, qps)
	assert.Equal(f.t, wantMemory, manager.Spec.Template.Spec.Containers[0].Resources.Limits.Memory().String())
}

func TestSimTheSettingsGrowWithTheClusterAndDoNotShrink(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		f.apply()
		f.addNodes(198)
		f.apply()
		f.expectOnlyLooked()
		f.expectSizes("100", "1Gi")

		f.addNodes(199)
		plan := f.succeeds(Plan(t.Context(), f.options()))
		assert.Contains(t, fmt.Sprint(plan.ClusterPlan), "memory: 4Gi")
		f.expect(f.apply(), "m1=ok e1=ok")
		f.expectSizes("100", "4Gi")

		f.api().Delete("nodes", "", "other-0")
		f.apply()
		f.expectOnlyLooked()

		f.cluster["yurtManager"], f.cluster["kubernetes"] = "{values: {log: {level: 2}}}", simNew
		f.apply()
		f.expectSizes("100", "4Gi")
		assert.NotContains(t, f.warnings("cluster"), "by hand")
	})
}

func TestSimTheUsersSettingsBeatThoseForTheSize(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		f.cluster["controllerManager"], f.cluster["yurtManager"] = `{args: {kube-api-qps: "40"}}`, "{values: {resources: {limits: {memory: 2Gi}}}}"
		f.apply()
		f.addNodes(200)
		f.apply()
		f.expectSizes("40", "2Gi")
		assert.NotContains(t, f.steps("cluster"), "upgrade-yurt-manager")
	})
}

func TestSimANewClusterIsSizedByItsInventory(t *testing.T) {
	simulate(t, "m1 "+simShops(100, 2), func(t *testing.T, f *simFleet) {
		for _, name := range f.listed[1:] {
			f.hosts[name].SwitchOff()
		}
		f.succeeds(Apply(t.Context(), f.options("m1")))
		f.expectSizes("100", "4Gi")
		f.listed = f.listed[:1]
		f.apply()
		f.expectSizes("100", "4Gi")
	})
}

func TestSimALimitThatWasSetByHandBeatsThatForTheSize(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		f.cluster["yurtManager"] = "{values: {resources: {limits: {memory: 8Gi}}}}"
		f.apply()
		// Once neither the inventory nor the record has the value, it is one that only the release has.
		delete(f.cluster, "yurtManager")
		var record corev1.ConfigMap
		require.True(t, f.api().Get("configmaps", "kube-system", "yurtfleet", &record))
		record.Data["openyurt.json"] = strings.Replace(record.Data["openyurt.json"], "managerValues", "forgotten", 1)
		text, err := json.Marshal(record)
		require.NoError(t, err)
		f.api().Put("configmaps", string(text))

		f.addNodes(200)
		for _, values := range []string{"{values: {}}", "{values: {log: {level: 2}}}"} {
			f.cluster["yurtManager"] = values
			f.apply()
			f.expectSizes("100", "8Gi")
			assert.Contains(t, f.warnings("cluster"), "by hand: resources.limits.memory")
		}
	})
}

func TestSimACloneOfAnUnlistedNodeIsRefused(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		f.apply()
		f.unlist("e1")
		f.add("e2")
		f.hosts["e2"].AddFact("machine-id", f.api().Node("e1").Status.NodeInfo.MachineID)
		summary, _ := Apply(t.Context(), f.options())
		require.ErrorContains(t, simHost(summary, "e2").Err, "the same /etc/machine-id as the Node e1")
	})
}
