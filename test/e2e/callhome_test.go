//go:build linux

package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// invite returns the script that enrols a name.
func (l *lab) invite(t testing.TB, args ...string) string {
	t.Helper()
	return succeed(t, l.yurtfleet(t, append([]string{"enroll"}, args...)...)) + "\n"
}

// paste runs a script at a host's console.
func (l *lab) paste(t testing.TB, host, script string) *exec.Cmd {
	cmd := l.command(t.Context(), "console", host, "--", "sh")
	cmd.Stdin = strings.NewReader(script)
	return cmd
}

func (l *lab) enroll(t testing.TB, hosts ...string) {
	t.Helper()
	for _, host := range hosts {
		succeed(t, l.paste(t, host, l.invite(t, host)))
	}
}

// awaitReachable returns how long it took until exec worked on all the hosts.
func (l *lab) awaitReachable(t testing.TB, hosts ...string) time.Duration {
	t.Helper()
	began := time.Now()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		succeed(c, l.yurtfleet(t, "exec", "--connect-timeout", "3s", "--host", strings.Join(hosts, ","), "--", "true"))
	}, patience, 500*time.Millisecond)
	return time.Since(began)
}

// refused requires a command to fail, and returns what it said.
func refused(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	output, err := cmd.CombinedOutput()
	require.Error(t, err, "%q\n%s", cmd.Args[1:], output)
	return string(output)
}

// TestRelay shows what enrolment and the relay promise, with stock ssh in the hands of a box.
func TestRelay(t *testing.T) {
	l := newLab(t, "--sites", "1", "--edge", "2", "--no-inbound")
	l.keepEdit(t, "name: cloud-1,", "name: cloud-1, callHome: true,")
	hosts := []string{"master-1", "cloud-1", "edge-1", "edge-2"}
	bare := l.snapshots(t, hosts...)
	s := &steps{t: t}
	s.run("init sets the relay up", func(t *testing.T) {
		assert.Contains(t, refused(t, l.yurtfleet(t, "enroll", "edge-1")), "yurtfleet init")
		assert.True(t, l.run(t, 0, "init").started("master-1", "start-relay"))
		assert.Contains(t, l.run(t, 3, "exec", "--host", "edge-1", "--", "true").host("edge-1").Error, "not enrolled")
	})
	s.run("a credential works once, and in time", func(t *testing.T) { checkCredentials(t, l, bare["edge-2"]) })
	s.run("ssh itself gets through", func(t *testing.T) {
		proxy := filepath.Join(l.bin, "yurtfleet") + " proxy --log none %h"
		assert.Equal(t, "edge-2", l.onWorkstation(t, "ssh -F ssh_config -o ProxyCommand='"+proxy+"' -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null edge-2 hostname"))
	})
	s.run("a box has no shell, and reaches nothing", func(t *testing.T) { checkConfinement(t, l) })
	s.run("a box cannot take another's place", func(t *testing.T) { checkPosing(t, l) })
	s.run("only root on the master reaches a box's ports", func(t *testing.T) { checkLocalUsers(t, l) })
	s.run("failed logins keep no neighbour out", func(t *testing.T) {
		const fail = asBox + "relay edge-1+box -i /etc/ssh/ssh_host_ed25519_key -N 2>&1"
		assert.Equal(t, "40", l.sh(t, "edge-2", "for _ in $(seq 40); do "+fail+" || true; done | grep -c 'Permission denied'"))
		l.sh(t, "edge-1", "sh /var/lib/yurtfleet-tunnel/tunnel.sh try")
	})
	s.run("a new user on the master keeps no box out", func(t *testing.T) {
		l.sh(t, "master-1", "cp -p /etc/passwd /etc/passwd.new; mv /etc/passwd.new /etc/passwd")
		l.sh(t, "edge-1", "sh /var/lib/yurtfleet-tunnel/tunnel.sh try")
		assert.NotContains(t, l.sh(t, "master-1", "cat /etc/passwd"), "edge-1")
	})
	s.run("the box's host key is the enrolled one", func(t *testing.T) {
		const key = "/etc/ssh/ssh_host_ed25519_key"
		l.sh(t, "edge-1", "mv "+key+" /run/key; mv "+key+".pub /run/key.pub; ssh-keygen -q -t ed25519 -N '' -f "+key+"; systemctl restart ssh")
		assert.Contains(t, l.run(t, 1, "exec", "--host", "edge-1", "--", "true").host("edge-1").Error, "it was enrolled with")
		l.sh(t, "edge-1", "mv /run/key "+key+"; mv /run/key.pub "+key+".pub; systemctl restart ssh")
		l.awaitReachable(t, "edge-1")
	})
	s.run("the tunnel follows sshd to another port", func(t *testing.T) {
		for _, change := range []string{"echo Port 2200 >", "rm "} {
			l.sh(t, "edge-1", change+"/etc/ssh/sshd_config.d/port.conf; systemctl restart ssh")
			l.awaitReachable(t, "edge-1")
		}
	})
	s.run("apply enrols a box on the bench, and a rollback leaves that", func(t *testing.T) {
		l.edit(t, "name: cloud-1,", "name: cloud-1, hooks: {beforeJoin: [\"exit 1\"]},")
		assert.Equal(t, "rolled-back", l.run(t, 1, "apply", "--host", "cloud-1").host("cloud-1").Result)
		l.keepEdit(t, ", address: 10.77.1.11", "")
		l.awaitReachable(t, "cloud-1")
	})
	s.run("status tells who is connected", func(t *testing.T) {
		l.await(t, "master-1", "test $(wc -l </var/lib/yurtfleet-relay/seen) = 3")
		l.sh(t, "cloud-1", "systemctl stop yurtfleet-tunnel")
		status := l.run(t, 1, "status")
		assert.Equal(t, []string{"master-1"}, status.host("edge-1").Tunnel.Relays)
		assert.Equal(t, "off", status.host("cloud-1").Tunnel.State)
		assert.WithinDuration(t, time.Now(), status.host("cloud-1").Tunnel.LastSeen, patience)
		l.sh(t, "cloud-1", "systemctl start yurtfleet-tunnel")
		l.awaitReachable(t, "cloud-1")
	})
	s.run("revoke hangs up, and refuses the key", func(t *testing.T) { checkRevokedBox(t, l) })
	s.run("a reset leaves the way in", func(t *testing.T) {
		l.keepEdit(t, "    - {name: edge-2, pool: site-1}\n", "")
		l.run(t, 0, "reset", "--all", "--yes")
		l.do(t, "reboot", "master-1")
		l.awaitReachable(t, "edge-1", "cloud-1")
	})
	s.run("the last relay stays while a box needs it", func(t *testing.T) {
		assert.Contains(t, l.run(t, 1, "reset", "--host", "master-1,cloud-1", "--unenroll", "--yes").host("master-1").Error, "last way to edge-1")
		l.run(t, 0, "exec", "--host", "edge-1", "--", "true")
	})
	s.run("reset --unenroll leaves nothing", func(t *testing.T) {
		l.run(t, 0, "reset", "--host", "master-1,edge-1", "--unenroll", "--yes")
		for _, host := range []string{"master-1", "cloud-1", "edge-1"} {
			l.assertSnapshot(t, host, bare[host])
		}
	})
}
