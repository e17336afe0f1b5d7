//go:build linux

package e2e

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const allowLogins = "nft destroy table inet lockout"

// dropLogins closes port 22 to the packets that match.
func dropLogins(match string) string {
	return "nft 'add table inet lockout; add chain inet lockout input { type filter hook input priority 0; }; add rule inet lockout input tcp dport 22 " + match + " drop'"
}

// The hosts of the lockouts, by what happens to each.
const (
	portClosed   = "edge-2"
	sudoBroken   = "edge-3"
	rebooted     = "edge-4"
	noRollback   = "edge-5"
	stillInTouch = "edge-6"
	backTooLate  = "edge-7"
	noNewLogins  = "edge-8"
	waitedOut    = noNewLogins // later on
)

// lockouts are joins that go wrong side by side, as each host waits three minutes for its run.
type lockouts struct {
	*lab
	settings string
	bare     map[string]snapshot
	runs     map[string]*exec.Cmd
	outputs  map[string]*bytes.Buffer
}

func newLockouts(t *testing.T, l *lab) *lockouts {
	settings, _, _ := strings.Cut(l.pristine, "\nhosts:")
	return &lockouts{
		lab: l, settings: settings, bare: l.snapshots(t, portClosed, sudoBroken, backTooLate, noNewLogins),
		runs: map[string]*exec.Cmd{}, outputs: map[string]*bytes.Buffer{},
	}
}

// args is a command line for the host, which has an inventory of its own with these further keys.
func (o *lockouts) args(t *testing.T, host, keys string, command ...string) []string {
	address := "10.77.2.1" + strings.TrimPrefix(host, "edge-")
	o.put(t, host+".yaml", fmt.Sprintf("%s\nhosts: {master: [{name: master-1, address: 10.77.0.11}], edge: [{name: %s, address: %s, %s}]}\n", o.settings, host, address, keys))
	return append(command, "--host", host, "-i", filepath.Join(o.dir, host+".yaml"))
}

func beforeJoin(run, undo string) string {
	return fmt.Sprintf("hooks: {beforeJoin: [{run: %q, undo: %q}]}", run, undo)
}

func (o *lockouts) checkNewLogin(t *testing.T) {
	args := o.args(t, noNewLogins, beforeJoin(dropLogins("ct state new"), allowLogins), "apply", "--connect-timeout", "2s")
	joined := o.run(t, 1, args...).host(noNewLogins)
	assert.Equal(t, "rolled-back", joined.Result)
	assert.Contains(t, joined.Error, "a new login does not work")
	o.assertLogin(t, noNewLogins)
	o.assertSnapshot(t, noNewLogins, o.bare[noNewLogins], artifactCache)
	assert.NotContains(t, o.nodes(t), noNewLogins)
}

// start returns once each host has made its change.
func (o *lockouts) start(t *testing.T) {
	const made, unmade, waits = "touch /var/tmp/made", "rm /var/tmp/made", "; until [ -e /var/tmp/go ]; do sleep 1; done"
	for host, keys := range map[string]string{
		portClosed:   beforeJoin(dropLogins("")+"; "+made, allowLogins+"; "+unmade),
		sudoBroken:   "files: {path: /etc/sudoers, content: broken, mode: 440}, " + beforeJoin("pkill -KILL -xf '"+ourShells+"'", "true"), // which are root already
		rebooted:     beforeJoin("systemctl mask --now ssh.service; "+made+waits, "systemctl unmask ssh.service; systemctl start ssh.service; "+unmade),
		noRollback:   beforeJoin(made+"; false", unmade),
		stillInTouch: beforeJoin(made+waits, unmade),
		backTooLate:  strings.Replace(beforeJoin(made+"; sleep 5", unmade), "before", "after", 1),
		waitedOut:    beforeJoin(made+"; "+dropLogins(""), allowLogins+"; "+unmade),
	} {
		command := []string{"-o", "json", "apply"}
		if host == noRollback {
			command = append(command, "--no-rollback")
		}
		o.runs[host], o.outputs[host] = o.yurtfleet(t, o.args(t, host, keys, command...)...), new(bytes.Buffer)
		o.runs[host].Stdout = o.outputs[host]
		require.NoError(t, o.runs[host].Start())
		if host != sudoBroken {
			o.await(t, host, "test -e /var/tmp/made")
		}
		switch host {
		case portClosed, rebooted:
			require.NoError(t, o.runs[host].Process.Kill())
		case backTooLate:
			require.NoError(t, o.runs[host].Process.Signal(syscall.SIGSTOP))
		}
	}
	o.do(t, "reboot", rebooted)
	assert.Contains(t, o.ended(t, sudoBroken).Error, "the host undoes this run's changes by itself")
	assert.Contains(t, o.ended(t, noRollback).Error, "not rolled back, as asked")
	for _, host := range []string{portClosed, sudoBroken, rebooted} {
		require.Error(t, o.asRoot(t, host).Run(), "%s is to be locked", host)
	}
}

func (o *lockouts) asRoot(t *testing.T, host string) *exec.Cmd {
	return o.command(t.Context(), "run", "ssh", "-F", filepath.Join(o.dir, "ssh_config"), "-o", "ConnectTimeout=2", host, "sudo -n true")
}

// ended waits for the host's run.
func (o *lockouts) ended(t *testing.T, host string) hostResult {
	t.Helper()
	_ = o.runs[host].Wait() // its summary tells
	return parseRun(t, o.outputs[host].String()).host(host)
}

// ourShells is the command line of those that a run keeps open.
const ourShells = "/bin/sh -s"

// lostJobs are the results of commands that no run has fetched. They lie in memory.
func lostJobs(line string) bool { return strings.Contains(line, " /run/yurtfleet-job-") }

// assertBare first waits for the sessions of a connection that was cut. sshd ends them
// at TCP's next retransmission, which can come two minutes after the port has opened again.
func (o *lockouts) assertBare(t *testing.T, host string) {
	t.Helper()
	o.await(t, host, "! pgrep -xf '"+ourShells+"'")
	o.assertSnapshot(t, host, o.bare[host], artifactCache, lostJobs)
}

func (o *lockouts) check(t *testing.T) {
	for _, host := range []string{portClosed, sudoBroken, rebooted, backTooLate} {
		o.await(t, host, "test ! -e /var/lib/yurtfleet/journal -a ! -e /var/tmp/made")
		require.EventuallyWithT(t, func(c *assert.CollectT) { succeed(c, o.asRoot(t, host)) }, patience, time.Second)
		t.Log(host, "\n", o.sh(t, host, "journalctl --quiet --unit yurtfleet-undo --output short-unix"))
	}
	for _, host := range []string{portClosed, sudoBroken} {
		o.assertBare(t, host)
	}

	require.NoError(t, o.runs[backTooLate].Process.Signal(syscall.SIGCONT))
	for _, host := range []string{backTooLate, waitedOut} {
		assert.Equal(t, "rolled-back", o.ended(t, host).Result, o.outputs[host])
		o.assertBare(t, host)
		assert.NotContains(t, o.nodes(t), host)
	}
	assert.Contains(t, o.outputs[backTooLate].String(), "the host has rolled this run's changes back by itself")

	// These two began no later than the last of those.
	time.Sleep(30 * time.Second)
	o.sh(t, noRollback, "test -e /var/tmp/made; test ! -e /etc/systemd/system/yurtfleet-undo.service")
	o.sh(t, stillInTouch, "test -e /var/tmp/made; touch /var/tmp/go")
	assert.Equal(t, "changed", o.ended(t, stillInTouch).Result)
	o.sh(t, stillInTouch, "test -e /var/tmp/made; test ! -e /etc/systemd/system/yurtfleet-undo.service")
	o.run(t, 0, o.args(t, stillInTouch, "", "reset", "--yes")...)
}
