//go:build linux && long

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestDamageAtEveryLine has all the cases of which TestSafety takes a sample.
func TestDamageAtEveryLine(t *testing.T) {
	l := newLab(t, "--cloud", "0", "--edge", "1")
	bare := l.snapshots(t, "master-1", "edge-1")
	l.run(t, 0, "apply")
	checkDamage(t, l, 1)
	l.run(t, 0, "verify")
	// The reset too meets a damaged journal.
	for host := range bare {
		l.sh(t, host, "truncate -s -20 "+journalPath)
	}
	l.run(t, 0, "reset", "--all", "--yes")
	for host, before := range bare {
		l.assertSnapshot(t, host, before)
	}
}

// TestLockouts has hosts that were joining wait out their lockouts. Meanwhile, edge-1 has waits of its own.
func TestLockouts(t *testing.T) {
	l := newLab(t, "--cloud", "0", "--edge", "8")
	lockouts := newLockouts(t, l)
	l.keepEdit(t, regexp.MustCompile(`(?s)    - \{name: edge-2,.*`).FindString(l.pristine), "")
	l.run(t, 0, "apply")

	s := &steps{t: t}
	s.run("a change that keeps new logins out is rolled back", lockouts.checkNewLogin)
	lockouts.start(t)
	s.run("a paused runtime keeps its images", func(t *testing.T) { checkPausedRuntime(t, l, "edge-1") })
	s.run("the workstation's limit is its own", func(t *testing.T) { checkFileLimit(t, l, "edge-1") })
	s.run("hosts undo their lockouts alone", lockouts.check)
}

// TestMasterLockout loses the workstation once etcd counts on a second master, whose hook has closed port 22 to new logins.
func TestMasterLockout(t *testing.T) {
	l := newLab(t, "--masters", "2", "--cloud", "0", "--edge", "0")
	l.run(t, 0, "init", "--host", "master-1")
	l.edit(t, "name: master-2,", fmt.Sprintf("name: master-2, hooks: {beforeInit: {run: %q, undo: %q}},", dropLogins("ct state new"), allowLogins))
	l.interfere(t, "step-started", "kubeadm-join", []string{"apply"}, func(yurtfleet *os.Process) {
		l.await(t, "master-2", "pgrep -x etcd")
		require.NoError(t, yurtfleet.Kill())
	})
	l.await(t, "master-2", "test ! -e /etc/systemd/system/yurtfleet-undo.service")
	l.assertLogin(t, "master-2")
	assert.ElementsMatch(t, []string{"master-1", "master-2"}, l.etcdMembers(t), "which answers only while both members do")

	l.edit(t)
	assert.True(t, l.run(t, 0, "apply").started("master-2", "recover"))
	l.requireNodes(t, "master-1", "master-2")
}

// TestWaysOut loses more and more of a worker's journal, and then all of the master's.
func TestWaysOut(t *testing.T) {
	l := newLab(t, "--cloud", "0", "--edge", "1")
	l.run(t, 0, "apply")
	for _, cutAfter := range []string{"yurtfleet-bridge.service.*\n", "image\t.*\n", "/usr/local/bin/ctr", "^"} {
		t.Run(cutAfter, func(t *testing.T) { checkWorkersWayOut(t, l, cutAfter) })
	}
	t.Run("master", func(t *testing.T) { checkMastersWayOut(t, l, "^") })
	l.run(t, 0, "verify")
}
