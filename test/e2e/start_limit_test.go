//go:build linux

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// checkStartLimit has systemd count starts over an hour, so that runs reach its limit however slow the machine is.
func checkStartLimit(t *testing.T, l *lab) {
	const folder, unit = "/run/systemd/system.conf.d", "yurtfleet-sysctl.service"
	l.sh(t, "edge-1", "mkdir "+folder+`; printf '[Manager]\nDefaultStartLimitIntervalSec=1h\nDefaultStartLimitBurst=2\n' >`+folder+"/limit.conf")
	defer l.sh(t, "edge-1", "rm -r "+folder+"; systemctl daemon-reload")

	// This repair reloads systemd while the timer is armed, which keeps its unit, and its count, in memory.
	l.sh(t, "edge-1", "echo >>/etc/systemd/system/"+unit)
	for range 5 {
		l.sh(t, "edge-1", "systemctl stop "+unit)
		assert.Equal(t, all("changed", "edge-1"), l.run(t, 0, "apply", "--host", "edge-1").results())
		l.sh(t, "edge-1", "systemctl is-active "+unit)
	}

	defer l.edit(t)
	failed := l.applyToEdge(t, 1, "files: {path: /etc/other, content: x, owner: no-such-user}\n").host("edge-1")
	assert.Contains(t, failed.Error, "no-such-user")
	assert.NotContains(t, failed.Error, "yurtfleet-undo", "systemd's remarks on the timer are no part of a step's error")
}
