package resource

import (
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// A Service is a systemd unit that runs now and at every boot. It restarts only when one of its Parts changes.
type Service struct {
	Unit  string
	Parts Group
	// Claims run before our first start of the unit, for what it will create by itself.
	Claims []script.Line
	// Dormant installs the parts, and leaves the first start to another program.
	Dormant bool
	// Verify, if set, runs after each start. It may fail if the unit does not work.
	Verify script.Line
}

func (s Service) plan(host *facts.Facts, p *Plan) {
	parts := PlanOf(host, s.Parts)
	action := script.StartIfStopped
	if len(parts.Changes) > 0 {
		action = script.Restart
		p.Lines = append(p.Lines, script.ClaimUnit(s.Unit))
		p.include(parts)
	} else if state := host.Units[s.Unit]; state.Active && state.Enabled {
		return
	}
	if s.Dormant {
		return
	}
	if !host.Journal.ClaimsStart(s.Unit) {
		p.Lines = append(p.Lines, s.Claims...)
	}
	if action == script.Restart && host.Units[s.Unit].Active {
		p.Restarts = append(p.Restarts, s.Unit)
	}
	p.add(string(action)+" "+s.Unit, script.StartUnit(s.Unit, action))
	if !s.Verify.IsZero() {
		p.Lines = append(p.Lines, s.Verify)
	}
}
