//go:build linux

package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const upgradeHooks = "\nhooks: {beforeUpgrade: kubelet --version >>/run/hooks, afterUpgrade: kubelet --version >>/run/hooks}"

// TestSmallUpgrade takes one host of each role from 1.33.4 to 1.34.3.
func TestSmallUpgrade(t *testing.T) {
	l := newLab(t, "--kubernetes", "1.33.4", "--edge", "1")
	hosts := []string{"master-1", "cloud-1", "edge-1"}
	newer := l.newerBundle(t)
	bare := l.snapshot(t, "edge-1")
	s := &steps{t: t}
	s.run("it runs 1.33.4", func(t *testing.T) {
		l.keepEdit(t, "\nhosts:", upgradeHooks+"\nhosts:")
		l.run(t, 0, "apply")
		l.startWeb(t, "edge-1")
	})
	s.run("what cannot work is refused", func(t *testing.T) { checkUpgradeRefusals(t, l, newer, "master-1") })
	s.run("apply upgrades all, and an edge pod runs on", func(t *testing.T) {
		container := l.pod(t, "web-edge-1").Status.ContainerStatuses[0].ContainerID
		assert.Equal(t, all("changed", hosts...), l.run(t, 0, "apply").results())
		l.assertUpgraded(t, hosts...)
		if l.hasOpenYurt() {
			l.assertConverted(t, hosts[1:]...)
		}
		assert.Equal(t, container, l.pod(t, "web-edge-1").Status.ContainerStatuses[0].ContainerID)
		l.checkPodNetwork(t, "edge-1")
		checkHooksAndBackup(t, l, hosts...)
	})
	s.run("reset restores an upgraded host", func(t *testing.T) { checkResetAfterUpgrade(t, l, bare) })
}

// newerBundle returns the path of one with 1.34.3.
func (l *lab) newerBundle(t *testing.T) string {
	t.Helper()
	return succeed(t, exec.CommandContext(t.Context(), filepath.Join(l.bin, "yurtfleet-lab"), "bundle", "--kubernetes", "1.34.3"))
}

// versions lists those of the hosts' kubelets, as their Nodes have them.
func (l *lab) versions(t *testing.T, hosts ...string) (found string) {
	t.Helper()
	nodes := l.nodes(t)
	for _, host := range hosts {
		found += " " + strings.TrimPrefix(nodes[host].Status.NodeInfo.KubeletVersion, "v")[:len("1.33.4")]
	}
	return found[1:]
}

// checkUpgradeRefusals leaves the inventory asking for 1.34.3.
func checkUpgradeRefusals(t *testing.T, l *lab, newer, master string) {
	l.edit(t, "kubernetes: 1.33.4", "kubernetes: 1.32.3")
	assert.Contains(t, l.run(t, 2, "apply").summary.Error, "cannot be downgraded")
	l.edit(t, "kubernetes: 1.33.4", "kubernetes: 1.34.3")
	assert.Contains(t, l.run(t, 2, "apply").summary.Error, "lacks")
	l.keepEdit(t, "kubernetes: 1.33.4", "kubernetes: 1.34.3", "bundle: ./bundle", "bundle: "+newer)
	assert.Contains(t, l.run(t, 2, "apply", "--exclude", master).summary.Error, "cannot upgrade "+master)
	l.run(t, 2, "join")
	plan := l.run(t, 4, "plan", "--exit-code")
	assert.Contains(t, plan.restarts("edge-1"), "kubelet.service")
	assert.Contains(t, plan.output, "snapshot-etcd")
}

// assertUpgraded asserts that these are all the Nodes, and that nothing is left of 1.33 or of the upgrade.
func (l *lab) assertUpgraded(t *testing.T, hosts ...string) {
	t.Helper()
	assert.Equal(t, strings.TrimSpace(strings.Repeat("1.34.3 ", len(hosts))), l.versions(t, hosts...))
	l.requireNodes(t, hosts...)
	assert.NotContains(t, l.kubectl(t, "-n kube-system get pods -o jsonpath={..spec.containers[*].image}"), "v1.33")
	assert.Equal(t, "RollingUpdate", l.kubectl(t, "-n kube-system get daemonset kube-proxy -o jsonpath={.spec.updateStrategy.type}"))
	l.run(t, 0, "plan", "--exit-code")
}

func checkHooksAndBackup(t *testing.T, l *lab, hosts ...string) {
	for _, host := range hosts {
		assert.Regexp(t, `^Kubernetes v1.33.4\S*\nKubernetes v1.34.3\S*$`, l.sh(t, host, "cat /run/hooks"))
	}
	l.run(t, 0, "backup", "--before-upgrade", filepath.Join(l.dir, "before.tar"))
	assert.Contains(t, l.onWorkstation(t, "tar xOf before.tar backup.json"), `\"kubernetes\": \"1.33.4\"`)
}

func checkResetAfterUpgrade(t *testing.T, l *lab, bare snapshot) {
	l.run(t, 0, "reset", "--host", "edge-1", "--yes")
	l.sh(t, "edge-1", "rm /run/hooks")
	l.assertSnapshot(t, "edge-1", bare)
}
