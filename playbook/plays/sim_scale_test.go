package plays

// The times here are on a fake clock, so they count the waits that a run takes in turn.

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
