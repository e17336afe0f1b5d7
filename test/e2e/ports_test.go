//go:build linux && firewalls

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestOpenPorts runs Debian's ufw and firewalld. No cluster is built: a file in the place of /opt/cni ends each run early.
func TestOpenPorts(t *testing.T) {
	const host = "master-1"
	l := newLab(t, "--cloud", "0", "--edge", "0")
	l.install(t, host, "ufw", "firewalld")
	l.sh(t, host, "touch /opt/cni")
	// Nothing listens, so an open port refuses. A closed one is silent, or says "No route to host".
	reachable := func(t *testing.T) bool {
		output, _ := l.command(t.Context(), "run", "--", "env", "LC_ALL=C", "timeout", "5", "bash", "-c", "exec 3<>/dev/tcp/10.77.0.11/2380").CombinedOutput()
		return strings.Contains(string(output), "Connection refused")
	}

	for _, firewall := range []struct{ name, start, state, stop string }{
		{
			"firewalld", "systemctl start firewalld; firewall-cmd --add-port 10250/tcp; firewall-cmd --permanent --add-service http",
			"firewall-cmd --list-all-zones; firewall-cmd --permanent --list-all-zones; grep -r . /etc/firewalld/zones | sort", "systemctl stop firewalld",
		},
		{"ufw", "ufw allow 22/tcp; ufw allow 10250/tcp; ufw --force enable", "ufw status verbose; cat /etc/ufw/user*.rules; iptables -S", "ufw disable"},
	} {
		t.Run(firewall.name, func(t *testing.T) {
			l.sh(t, host, firewall.start)
			defer l.sh(t, host, firewall.stop)
			before := l.sh(t, host, firewall.state)

			l.edit(t)
			assert.Contains(t, l.run(t, 1, "apply").host(host).Error, "[Firewall] "+firewall.name+" keeps out 6443/tcp (the API server)")
			assert.False(t, reachable(t))

			l.edit(t, "name: master-1,", "name: master-1, firewall: open,")
			require.Equal(t, "install-cni-plugins", l.run(t, 1, "apply", "--no-rollback").host(host).Step)
			assert.True(t, reachable(t))

			l.run(t, 0, "reset", "--all", "--yes")
			assert.Equal(t, before, l.sh(t, host, firewall.state))
		})
	}
}
