//go:build linux

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestSafety has a cluster of master-1 and edge-1 meet all that could cost it its data.
func TestSafety(t *testing.T) {
	l := newLab(t, "--cloud", "0", "--edge", "1")
	bare := l.snapshots(t, "master-1", "edge-1")
	l.run(t, 0, "apply")

	s := &steps{t: t}
	s.run("another cluster is left alone", func(t *testing.T) { checkOtherCluster(t, l) })
	s.run("a damaged journal removes nothing", func(t *testing.T) { checkDamage(t, l, 70) })
	s.run("the question names what goes", func(t *testing.T) { checkUsersData(t, l, bare["edge-1"]) })
	s.run("a reset keeps the login", func(t *testing.T) { checkLoginStays(t, l) })
	s.run("a damaged journal has a way out", func(t *testing.T) {
		checkWorkersWayOut(t, l, "tree\t/etc/kubernetes/man")
		checkMastersWayOut(t, l, "\nmark\t")
	})
	s.run("a wiped master starts no second cluster", func(t *testing.T) { checkWipedMaster(t, l) })
	s.run("a cluster that was used is not rolled back", func(t *testing.T) { checkUsedCluster(t, l) })
}

// A holding is what hosts have that no refused command may change: their daemons, keys and data.
func (l *lab) holding(t *testing.T, hosts ...string) (held []string) {
	t.Helper()
	for _, host := range hosts {
		held = append(held, l.sh(t, host, `pgrep -x 'kubelet|containerd|etcd|yurthub'
			stat -c '%n %i' /etc/kubernetes/pki/ca.* /etc/kubernetes/kubelet.conf; [ ! -d /var/lib/etcd ] || stat -c '%n %i' /var/lib/etcd/member`))
	}
	return held
}

func checkOtherCluster(t *testing.T, l *lab) {
	defer l.edit(t)
	before := l.holding(t, "master-1", "edge-1")
	const offMaster = "address: 10.77.0.250, ssh: {user: root}"
	for _, format := range []journalFormat{sealed, formatOne} {
		restoreMaster, restoreWorker := l.convertJournal(t, "master-1", format), l.convertJournal(t, "edge-1", format)
		l.edit(t, "name: lab", "name: staging")
		for _, command := range []string{"reset --all --yes", "reset --host edge-1 --yes", "reset --node ghost --yes", "revert --all", "certs renew", "apply"} {
			assert.Contains(t, l.run(t, 2, strings.Fields(command)...).summary.Error, "runs the cluster lab", command)
		}

		reset := []string{"reset", "--all", "--yes", "--connect-timeout", "1s"}
		l.edit(t, "name: lab", "name: staging", "address: 10.77.0.11", offMaster)
		assert.Contains(t, l.run(t, 1, reset...).host("edge-1").Error, "a node of the cluster lab, and the inventory is for staging")
		l.edit(t, "  name: lab\n", "", "address: 10.77.0.11", offMaster)
		assert.Contains(t, l.run(t, 1, reset...).host("edge-1").Error, "nothing shows that this node of lab belongs to it")
		restoreMaster()
		restoreWorker()
	}
	assert.Equal(t, before, l.holding(t, "master-1", "edge-1"))
	l.requireNodes(t, l.joined(t)...)
}

// joined names the cluster's Nodes, among which master-1 and edge-1 must be.
func (l *lab) joined(t *testing.T) []string {
	t.Helper()
	nodes := strings.Fields(l.kubectl(t, "get nodes -o jsonpath={.items[*].metadata.name}"))
	require.Subset(t, nodes, []string{"master-1", "edge-1"})
	return nodes
}

func checkWipedMaster(t *testing.T, l *lab) {
	l.run(t, 0, "reset", "--group", "master", "--all", "--yes", "--keep-artifacts")
	worker := l.holding(t, "edge-1")
	for _, command := range []string{"apply", "init", "plan"} {
		refused := l.run(t, 2, command).summary.Error
		assert.Regexp(t, `(?s)still nodes of one.*edge-1.*hint: bring it back with: yurtfleet restore`, refused, command)
	}
	l.sh(t, "master-1", "test ! -e /etc/kubernetes")
	assert.Equal(t, worker, l.holding(t, "edge-1"))
	l.run(t, 0, "reset", "--all", "--yes", "--keep-artifacts") // the hint's other way
	l.sh(t, "edge-1", "test ! -e /etc/kubernetes")
}

// checkUsedCluster needs a bare master.
func checkUsedCluster(t *testing.T, l *lab) {
	defer l.edit(t)
	// The commit that would follow kubeadm init is refused, and nothing is rolled back.
	l.edit(t, "\nhosts:", fmt.Sprintf("\nhooks: {beforeInit: %q}\nhosts:", dropLogins("ct state new")))
	failed := l.run(t, 1, "init", "--no-rollback", "--connect-timeout", "1s").host("master-1")
	require.Equal(t, "kubeadm-init", failed.Step)
	l.sh(t, "master-1", allowLogins)
	l.edit(t)
	l.kubectl(t, "create secret generic precious")
	before := l.holding(t, "master-1")

	assert.Contains(t, l.run(t, 1, "apply").host("master-1").Error, "its cluster has been used, so it is not rolled back: it has secret/precious")
	assert.Equal(t, before, l.holding(t, "master-1"))
	l.run(t, 0, "reset", "--all", "--yes")
	l.sh(t, "master-1", "test ! -e /var/lib/etcd -a ! -e /var/lib/yurtfleet")
}

// answer runs yurtfleet on a terminal, types the answer to its question, and returns the screen.
func (l *lab) answer(t *testing.T, answer string, args ...string) string {
	t.Helper()
	command := slices.Concat([]string{filepath.Join(l.bin, "yurtfleet"), "-i", l.inventory()}, args)
	cmd := l.command(t.Context(), "run", "--", "script", "--quiet", "--command", strings.Join(command, " "), "/dev/null")
	cmd.Stdin = strings.NewReader(answer + "\n")
	return strings.ReplaceAll(succeed(t, cmd), "\r", "")
}
