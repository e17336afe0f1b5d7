package cluster

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/overlay"
)

func TestARolloutStopsAtTheFirstFailure(t *testing.T) {
	c := New(&inventory.Inventory{}, 0)
	var changed []string
	change := func(master string, err error) error {
		return c.RollOut(t.Context(), master, func() error {
			changed = append(changed, master)
			return err
		})
	}
	require.Error(t, change("m1", errors.New("bad flag")))
	require.ErrorContains(t, change("m2", nil), "the change failed on m1")
	require.NoError(t, change("m1", nil), "a retry")
	require.NoError(t, change("m3", nil))
	assert.Equal(t, []string{"m1", "m1", "m3"}, changed)
}

func TestAnInventoryOfSomeHostsKeepsTheWayThroughTheRelays(t *testing.T) {
	whole := New(&inventory.Inventory{Hosts: []inventory.Host{{CallHome: true}}}, 0)
	part := New(&inventory.Inventory{}, 0)
	assert.Empty(t, part.ControlPlane().APIServer["kubelet-preferred-address-types"])

	part.Found.record = map[string]string{controlPlaneKey: overlay.JSON(recordedSettings(whole.ControlPlane()))}
	assert.Equal(t, "Hostname", part.ControlPlane().APIServer["kubelet-preferred-address-types"])
	assert.True(t, part.IsControlPlaneRecorded())
}
