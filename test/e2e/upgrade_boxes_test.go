//go:build linux && long

package e2e

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// holdUpgrade keeps a host that has /var/tmp/hold at the start of its turn.
const holdUpgrade = "\nhooks: {beforeUpgrade: 'touch /run/turn; while [ -e /var/tmp/hold ]; do sleep 0.5; done'}"

// TestUpgradeOfTroubledBoxes shows that one box's trouble is its own. Its pool is so small that hosts go one at a time, in order.
func TestUpgradeOfTroubledBoxes(t *testing.T) {
	l := newLab(t, "--kubernetes", "1.33.4", "--cloud", "0", "--edge", "5")
	l.keepEdit(t, "\nhosts:", holdUpgrade+"\nhosts:")
	l.run(t, 0, "apply")
	l.keepEdit(t, "kubernetes: 1.33.4", "kubernetes: 1.34.3", "bundle: ./bundle", "bundle: "+l.newerBundle(t))
	l.run(t, 0, "apply", "--host", "master-1")

	// Each of these can run alone.
	t.Run("a Node that has registered again", func(t *testing.T) { checkRegisteredAgain(t, l, "edge-1") })
	t.Run("a box that is off before its turn", func(t *testing.T) { checkOffBeforeItsTurn(t, l, "edge-2", "edge-3", "edge-4") })
	t.Run("a box that loses its link after its commit", func(t *testing.T) { checkCutAfterCommit(t, l, "edge-3", "edge-5") })
	t.Run("the next run finishes", func(t *testing.T) {
		l.run(t, 0, "apply")
		l.await(t, "master-1", kubectl+"wait --for condition=Ready --timeout 20s nodes --all")
		l.assertUpgraded(t, "master-1", "edge-1", "edge-2", "edge-3", "edge-4", "edge-5")
	})
}

// checkRegisteredAgain has a Node without the annotation from which kubeadm takes a 1.33 node's runtime.
func checkRegisteredAgain(t *testing.T, l *lab, host string) {
	const criSocket = "kubeadm.alpha.kubernetes.io/cri-socket"
	require.Contains(t, l.nodes(t)[host].Annotations, criSocket)
	l.kubectl(t, "delete node "+host)
	l.sh(t, host, "systemctl restart kubelet")
	l.await(t, "master-1", kubectl+"wait --for condition=Ready --timeout 20s node "+host)
	require.NotContains(t, l.nodes(t)[host].Annotations, criSocket)

	assert.Equal(t, "changed", l.run(t, 0, "apply", "--host", host).host(host).Result)
	assert.Equal(t, "1.34.3", l.versions(t, host))
}

// checkOffBeforeItsTurn switches two staged boxes off during the canary's turn. The second is back in time, and the first is not.
func checkOffBeforeItsTurn(t *testing.T, l *lab, canary, gone, back string) {
	defer l.await(t, "master-1", kubectl+"wait --for condition=Ready --timeout 20s node "+gone)
	l.sh(t, canary, "touch /var/tmp/hold")
	finished := l.start(t, 3, "apply", "--host", canary+","+gone+","+back, "--connect-timeout", "2s")
	l.await(t, canary, "test -e /run/turn")
	for _, host := range []string{gone, back} {
		assert.Contains(t, l.sh(t, host, crictl+"images | grep kube-proxy"), "v1.34.3", "%s is staged", host)
		assert.Empty(t, l.sh(t, host, "cat /run/yurtfleet/lease 2>/dev/null || true"), "%s is not locked while it waits", host)
		l.do(t, "poweroff", host)
	}
	defer l.do(t, "reboot", gone)
	l.do(t, "reboot", back)
	l.assertAlive(t, back)
	l.sh(t, canary, "rm /var/tmp/hold")

	assert.Subset(t, finished().results(), map[string]string{canary: "changed", gone: "unreachable", back: "changed"})
	assert.Equal(t, "1.34.3 1.33.4 1.34.3", l.versions(t, canary, gone, back))
}

// checkCutAfterCommit cuts the canary off when only its kube-proxy is left to be replaced.
func checkCutAfterCommit(t *testing.T, l *lab, canary, next string) {
	defer l.do(t, "heal", canary)
	began := false
	output, status := follow(t, l.yurtfleet(t, "-o", "json", "apply", "--host", canary+","+next), func(e event) bool {
		began = began || e.Target == canary && e.Step == "kubeadm-upgrade"
		return began && e.Type == "step-started" && e.Step == "upgrade-kube-proxy"
	}, func(yurtfleet *os.Process) {
		require.NoError(t, yurtfleet.Signal(syscall.SIGSTOP)) // so that the step cannot outrun the cut
		l.do(t, "cut", canary)
		assert.Equal(t, "commit", l.sh(t, canary, "tail -n 1 "+journalPath))
		require.NoError(t, yurtfleet.Signal(syscall.SIGCONT))
	})
	require.Equal(t, 0, status, output)
	assert.Subset(t, parseRun(t, output).results(), all("changed", canary, next))
	assert.Equal(t, "1.34.3 1.34.3", l.versions(t, canary, next))
}
