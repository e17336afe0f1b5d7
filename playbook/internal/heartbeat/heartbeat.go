// Package heartbeat says how often a node shows the cloud that it lives. The hub, the keeper and the masters must agree on that.
package heartbeat

import (
	"cmp"
	"strconv"
	"time"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/overlay"
)

const (
	// MeteredSeconds is the time between a metered node's heartbeats.
	MeteredSeconds = 30
	// MeteredGrace is how long the masters wait for a heartbeat in a cluster with metered nodes. It covers one that is lost,
	// and the hub's retries of the next. A dead box still leaves its Services within 90 s.
	MeteredGrace = 75 * time.Second

	intervalFlag, thresholdFlag = "heartbeat-interval-seconds", "heartbeat-healthy-threshold"
)

// A Pace is the timing of an edge node's hub, in seconds.
//
// A neighbour's last heartbeat may be a whole interval older than the start of an outage. So the cloud may give it up
// after the grace period less one interval: 40 s, or 45 s if metered. By then the hub's watches must have ended, which
// takes PingAfter and PingTimeout, and the keeper must refuse new ones, which takes LostAfter.
type Pace struct {
	Interval int
	// Threshold is how many heartbeats in a row a server must answer after an outage.
	Threshold int
	// A connection that has been silent for PingAfter is pinged, and closed after PingTimeout.
	PingAfter, PingTimeout int
	// LostAfter is how long after the last heartbeat the keeper takes the cloud for lost.
	LostAfter int
}

// Of returns the host's pace, which follows the user's flags for its hub.
func Of(h *inventory.Host) Pace {
	args := HubArgs(h)
	number := func(flag string, hubsDefault int) int {
		value, _ := strconv.Atoi(args[flag]) // the hub refuses one that is no number
		return cmp.Or(value, hubsDefault)
	}
	pace := Pace{Interval: number(intervalFlag, 10), Threshold: number(thresholdFlag, 2)}
	if h.Metered { // its heartbeats come just often enough to spare their connection the pings
		pace.PingAfter, pace.PingTimeout, pace.LostAfter = MeteredSeconds+3, 10, pace.Interval+10
	} else {
		pace.PingAfter, pace.PingTimeout, pace.LostAfter = 15, 15, pace.Interval+20
	}
	return pace
}

// HubArgs returns the user's flags for the host's hub, over those that a metered one gets.
func HubArgs(h *inventory.Host) inventory.Args {
	if !h.Metered {
		return h.HubArgs
	}
	// With the hub's own threshold, an outage would last another interval for each master.
	return overlay.Args(inventory.Args{intervalFlag: strconv.Itoa(MeteredSeconds), thresholdFlag: "1"}, h.HubArgs)
}

// Kubelet returns the user's settings for the host's kubelet, over ours for its reports.
func Kubelet(h *inventory.Host, hasOpenYurt bool) inventory.Kubelet {
	// A change of status is reported at once. This only repeats it, to the masters and to Flannel on every other node.
	ours := inventory.Overlay{"nodeStatusReportFrequency": "24h"}
	if h.Metered && !hasOpenYurt { // then the kubelet sends the heartbeats, four in this time
		ours["nodeLeaseDurationSeconds"] = 4 * MeteredSeconds
	}
	settings := h.Kubelet
	settings.Config = overlay.Merge(ours, settings.Config)
	return settings
}
