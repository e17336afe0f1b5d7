package keeper

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/yurtfleet/yurtfleet/inventory"
)

func TestTheHoldFollowsTheHubsFlags(t *testing.T) {
	const threeMasters = "https://a,https://b,https://c"
	assert.Subset(t, holdVariables("till", &inventory.Host{}, "https://a"),
		[]string{"HUB_CACHE=/etc/kubernetes/cache", "BEAT_SECONDS=10", "LOST_SECONDS=30", "BEATS_TO_RECOVER=2"})
	assert.Subset(t, holdVariables("till", &inventory.Host{Metered: true}, threeMasters), []string{"BEAT_SECONDS=30", "LOST_SECONDS=40", "BEATS_TO_RECOVER=1"})

	flags := inventory.Args{"disk-cache-path": "/data/hub", "heartbeat-interval-seconds": "20", "heartbeat-healthy-threshold": "3"}
	for _, metered := range []bool{false, true} {
		assert.Subset(t, holdVariables("till", &inventory.Host{HubArgs: flags, Metered: metered}, threeMasters),
			[]string{"HUB_CACHE=/data/hub", "BEAT_SECONDS=20", "BEATS_TO_RECOVER=7"})
	}
}
