package report

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

func TestHostsWithOnePlanAreShownOnce(t *testing.T) {
	host := func(name, ip string, upload int64) plays.HostSummary {
		return plays.HostSummary{Name: name, NodeIP: ip, Plan: []plays.PlannedStep{{
			Name: "start-hub", Summary: "a unit", Upload: upload, Restarts: []string{"hub"},
			Diffs: []plays.Diff{{Unified: "+--name=" + name + " --ip=" + ip + " --server=10.0.0.10 till-10\n"}, {Name: "/key", Withheld: "it is secret"}},
		}}}
	}
	idle := plays.HostSummary{Name: "idle", Plan: []plays.PlannedStep{{Name: "preflight", Passive: true}}}
	assert.Equal(t, `each of 2 hosts (till-1, till-2):
  start-hub: a unit
      +--name=${name} --ip=${nodeIP} --server=10.0.0.10 till-10
      /key: not shown, as it is secret
  receives 2.5 MB; restarts hub

till-3:
  start-hub: a unit
      +--name=till-3 --ip=10.0.0.3 --server=10.0.0.10 till-10
      /key: not shown, as it is secret
  receives nothing; restarts hub

`, formatPlans(plays.Summary{Hosts: []plays.HostSummary{host("till-1", "10.0.0.1", 25e5), idle, host("till-3", "10.0.0.3", 0), host("till-2", "10.0.0.2", 25e5)}}))
}
