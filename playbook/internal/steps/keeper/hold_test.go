package keeper

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/yurtfleet/yurtfleet/inventory"
)

func TestTheHoldFollowsTheHubsFlags(t *testing.T) {
	assert.Subset(t, holdVariables("till", nil, "https://a"), []string{"HUB_CACHE=/etc/kubernetes/cache", "BEAT_SECONDS=10", "BEATS_TO_RECOVER=2"})

	flags := inventory.Args{"disk-cache-path": "/data/hub", "heartbeat-interval-seconds": "20", "heartbeat-healthy-threshold": "3"}
	assert.Subset(t, holdVariables("till", flags, "https://a,https://b,https://c"), []string{"HUB_CACHE=/data/hub", "BEAT_SECONDS=20", "BEATS_TO_RECOVER=7"})
}
