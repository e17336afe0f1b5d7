package preflight

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
)

func TestStoppedRuntimeIsNotTakenForNone(t *testing.T) {
	n := newNode(inventory.Edge)
	assert.Empty(t, checkStoppedRuntime(n))
	n.Facts.OtherRuntimes = []string{"crio"}
	assert.Equal(t, []string{"StoppedRuntime"}, checkStoppedRuntime(n).names())
	n.Host.CRISocket = facts.ContainerdSocket
	assert.Empty(t, checkStoppedRuntime(n), "the user has chosen")
	n.Host.CRISocket, n.Facts.CRISockets = "", map[string]bool{"unix:///run/crio/crio.sock": true}
	assert.Empty(t, checkStoppedRuntime(n), "it runs")
}

func TestSilentSystemdAndFirewall(t *testing.T) {
	n := newNode(inventory.Edge)
	require.NoError(t, checkUnknownFacts(n))
	n.Facts.Unknown = facts.Unknown{Units: true, Firewalls: []string{"ufw"}}
	require.ErrorIs(t, checkUnknownFacts(n), facts.ErrUnitsUnknown)
	assert.Equal(t, []string{"Firewall"}, checkUnknownFirewalls(n).names())
}
