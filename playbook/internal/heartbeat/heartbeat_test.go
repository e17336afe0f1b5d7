package heartbeat

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/yurtfleet/yurtfleet/inventory"
)

func TestANodeHoldsItsEndpointsBeforeTheCloudGivesANeighbourUp(t *testing.T) {
	const kubernetesGrace, keepersDelay = 50, 4
	for metered, grace := range map[bool]int{false: kubernetesGrace, true: int(MeteredGrace.Seconds())} {
		pace := Of(&inventory.Host{Metered: metered})
		assert.Less(t, pace.PingAfter+pace.PingTimeout, grace-pace.Interval)
		assert.Less(t, pace.LostAfter+keepersDelay, grace-pace.Interval)
		assert.Less(t, 2*pace.Interval, grace, "one heartbeat may be lost")
	}
}

func TestTheUsersSettingsWin(t *testing.T) {
	h := &inventory.Host{Metered: true}
	assert.Equal(t, inventory.Args{intervalFlag: "30", thresholdFlag: "1"}, HubArgs(h))
	assert.Equal(t, inventory.Overlay{"nodeStatusReportFrequency": "24h"}, Kubelet(h, true).Config)
	assert.Equal(t, 120, Kubelet(h, false).Config["nodeLeaseDurationSeconds"])

	h.HubArgs = inventory.Args{intervalFlag: "20", thresholdFlag: "2"}
	h.Kubelet.Config = inventory.Overlay{"nodeStatusReportFrequency": "5m", "nodeLeaseDurationSeconds": 40}
	assert.Equal(t, h.HubArgs, HubArgs(h))
	assert.Equal(t, h.Kubelet, Kubelet(h, false))
}
