//go:build linux

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func fleetHosts() []string { return []string{"master-1", "cloud-1", "edge-1", "edge-2"} }
func workers() []string    { return fleetHosts()[1:] }

// steps runs subtests that build on each other, and so stops at the first that fails.
type steps struct {
	t      *testing.T
	failed bool
}

func (s *steps) run(name string, step func(*testing.T)) {
	s.failed = s.failed || !s.t.Run(name, step)
}

// buildFleet builds the reference cluster, and shows that it is what OpenYurt promises.
func buildFleet(t *testing.T, l *lab) *steps {
	l.keepEdit(t,
		"hosts:", "pools:\n  berlin: {labels: {region: de}}\nhosts:",
		"name: edge-1,", "name: edge-1, pool: berlin, labels: {screen: touch}, taints: [\"slow=disk:PreferNoSchedule\"],",
		"name: edge-2,", "name: edge-2, autonomy: off,")
	s := &steps{t: t}
	s.run("apply builds it", func(t *testing.T) {
		assert.Equal(t, all("changed", fleetHosts()...), l.run(t, 0, "apply").results())
		l.requireNodes(t, fleetHosts()...)
		edge := l.nodes(t)["edge-1"]
		assert.Subset(t, edge.Labels, map[string]string{"region": "de", "screen": "touch", "node-role.kubernetes.io/edge": "true"})
		assert.Equal(t, []string{"slow=disk:PreferNoSchedule"}, taintsOf(edge))
		l.assertNoTokens(t)
	})
	s.run("pods reach each other and resolve Services", func(t *testing.T) {
		l.startWeb(t, workers()...)
		l.checkPodNetwork(t, workers()...)
	})
	s.run("nodes are in their pools, behind their hubs", func(t *testing.T) { checkOpenYurt(t, l) })
	s.run("a second apply changes and restarts nothing", func(t *testing.T) {
		journals := func() (text string) {
			for _, host := range fleetHosts() {
				text += l.sh(t, host, "stat -c %y /var/lib/yurtfleet/journal")
			}
			return text
		}
		running, written := l.processes(t, fleetHosts()...), journals()
		second := l.run(t, 0, "apply")
		assert.Equal(t, all("ok", fleetHosts()...), second.results())
		for _, e := range second.events {
			assert.False(t, e.Type == "step-started" && e.Step != "preflight", "%s ran %s", e.Target, e.Step)
		}
		assert.Equal(t, running, l.processes(t, fleetHosts()...))
		assert.Equal(t, written, journals())
	})
	s.run("an edge pod outlives a cut link and a power cut", func(t *testing.T) { checkAutonomy(t, l) })
	return s
}

func checkOpenYurt(t *testing.T, l *lab) {
	l.requireOpenYurt(t)
	nodes := l.nodes(t)
	assert.Equal(t, "false", nodes["master-1"].Labels[edgeLabel])
	assert.NotContains(t, nodes["master-1"].Labels, poolLabel)
	proxyStarted := l.kubectl(t, "-n kube-system get pods -l k8s-app=kube-proxy --field-selector spec.nodeName=master-1 -o jsonpath={..running.startedAt}")
	require.NotEmpty(t, proxyStarted)
	assert.LessOrEqual(t, proxyStarted, l.kubectl(t, "-n kube-system get deployment yurt-manager -o jsonpath={.metadata.creationTimestamp}"),
		"yurt-manager needs the API's Service from its first moment")
	for name, want := range map[string]struct{ pool, isEdge, mode string }{
		"cloud-1": {"cloud", "false", "cloud"}, "edge-1": {"berlin", "true", "edge"}, "edge-2": {"edge", "true", "edge"},
	} {
		assert.Subset(t, nodes[name].Labels, map[string]string{poolLabel: want.pool, edgeLabel: want.isEdge})
		assert.Equal(t, "enabled", l.sh(t, name, "systemctl is-enabled yurthub"))
		assert.Contains(t, l.sh(t, name, "ps -ww -o args= -C yurthub"), "--working-mode="+want.mode)
		// Only a kubelet behind the hub is shown the hub as the API's address.
		assert.Equal(t, "169.254.2.1", l.kubectl(t, "exec web-"+name+` -- sh -c 'echo $KUBERNETES_SERVICE_HOST'`))
	}
	assert.Equal(t, "berlin Edge edge-1,cloud Cloud cloud-1,edge Edge edge-2,",
		l.kubectl(t, `get nodepools -o jsonpath='{range .items[*]}{.metadata.name} {.spec.type} {.status.nodes[*]},{end}'`))
	assert.Empty(t, l.kubectl(t, "get jobs -A -o name"))
	assert.Contains(t, l.kubectl(t, "-n kube-system get deploy yurt-manager -o jsonpath='{.metadata.managedFields[*].manager}'"), "yurtfleet")
	assert.Empty(t, l.kubectl(t, "-n kube-system get deploy yurt-manager -o jsonpath='{..readinessProbe.initialDelaySeconds}'"))
}

func checkAutonomy(t *testing.T, l *lab) {
	l.requireOpenYurt(t)
	before := l.pod(t, "web-edge-1")
	l.do(t, "cut", "edge-1")
	l.do(t, "cut", "edge-2")
	// What a real power cut does to these, and the lab's does not.
	l.sh(t, "edge-1", "find /var/lib/cni -type f -exec truncate -s 0 {} +; ls /var/lib/cni/results/* /etc/kubernetes/manifests")
	l.do(t, "reboot", "edge-1")
	// The pod's address may be new, and the API cannot know it.
	const askThePod = `pod=$(` + crictl + `pods -q --state ready --name web-edge-1)
		ip=$(` + crictl + `inspectp -o go-template --template '{{.status.network.ip}}' "$pod")
		timeout 5 bash -c "exec 3<>/dev/tcp/$ip/8080; printf 'GET / HTTP/1.0\r\n\r\n' >&3; tail -n 1 <&3"`
	assert.Equal(t, "web-edge-1", l.await(t, "edge-1", askThePod))

	// edge-2 has no autonomy: its pod's eviction shows that edge-1's would have come.
	l.await(t, "master-1", kubectl+"get node edge-1 -o jsonpath='{.spec.taints}' | grep -q 'NoExecute.*unreachable'")
	l.await(t, "master-1", kubectl+"get pod web-edge-2 -o jsonpath='{.metadata.deletionTimestamp}' | grep -q .")
	offline := l.run(t, 3, "status", "--connect-timeout", "2s")
	assert.Equal(t, map[string]string{"master-1": "ok", "cloud-1": "ok", "edge-1": "unreachable", "edge-2": "unreachable"}, offline.results())
	assert.False(t, offline.host("edge-1").Node.Ready)
	assert.Equal(t, offline.results(), l.run(t, 3, "apply", "--connect-timeout", "2s").results())
	assert.Nil(t, l.pod(t, "web-edge-1").DeletionTimestamp)

	t.Log("once more, with no address and no default route")
	l.sh(t, "edge-1", "systemctl disable --quiet lab-network")
	l.do(t, "reboot", "edge-1")
	assert.Equal(t, "web-edge-1", l.await(t, "edge-1", askThePod))
	assert.Empty(t, l.sh(t, "edge-1", "ip -4 -o address show eth0; ip route show default"))
	l.sh(t, "edge-1", "systemctl enable --quiet --now lab-network")

	l.do(t, "heal", "edge-1")
	l.do(t, "heal", "edge-2")
	l.await(t, "master-1", kubectl+"wait --for condition=Ready --timeout 20s nodes --all")
	assert.Equal(t, "web-edge-1", l.fetch(t, "cloud-1", "http://web-edge-1.default.svc.cluster.local/"))
	assert.Equal(t, before.UID, l.pod(t, "web-edge-1").UID)
	assert.Empty(t, l.kubectl(t, "get jobs -A -o name"))
}

func requireFlannel(t testing.TB) {
	t.Helper()
	requireFiles(t, "Flannel's files", "YURTFLEET_FLANNEL_DIR", "flannel")
}
