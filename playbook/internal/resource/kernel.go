package resource

import (
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/firewall"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
	"github.com/yurtfleet/yurtfleet/templates"
)

// A Module is a kernel module that is loaded. It lasts until a reboot.
type Module string

func (m Module) plan(host *facts.Facts, p *Plan) {
	if host.System.Modules[string(m)] == facts.ModuleLoadable {
		p.add("load "+string(m), script.LoadModule(string(m)))
	}
}

// These keep swap off at boot, whatever its source, with no edit to a file of the user's.
const (
	swapDropIn   = "/etc/systemd/system/swap.d/yurtfleet.conf"
	swapUnit     = "yurtfleet-swapoff.service"
	swapUnitFile = "/etc/systemd/system/" + swapUnit
	swapUnitLink = "/etc/systemd/system/multi-user.target.wants/" + swapUnit
)

// SwapOff is a host without swap, now and after every boot. Swap that holds more than memory has room for stays until then.
type SwapOff struct{}

func (SwapOff) plan(host *facts.Facts, p *Plan) {
	// First, so that its undo comes when the files are gone.
	if system := host.System; len(system.Swaps) > 0 && system.SwapFitsInMemory() {
		p.add("turn off "+strings.Join(system.Swaps, ", "), script.TurnSwapOff())
	}
	// The unit is not started: that would wait for the end of a boot that may still be going on.
	Prepared{By: script.ClaimUnit(swapUnit), Resource: Group{
		File{Path: swapDropIn, Content: templates.Render("units/swap.conf", swapDropIn)},
		File{Path: swapUnitFile, Content: templates.Render("units/"+swapUnit, nil)},
	}}.plan(host, p)
	if _, enabled := host.Files[swapUnitLink]; !enabled {
		p.add("enable "+swapUnit, script.PutSymlink(swapUnitLink, swapUnitFile))
	}
}

// SwapAllowed undoes an earlier SwapOff.
type SwapAllowed struct{}

func (SwapAllowed) plan(host *facts.Facts, p *Plan) {
	paths := []string{swapUnitLink, swapUnitFile, swapDropIn}
	if slices.ContainsFunc(paths, func(path string) bool { return host.Files[path] != facts.FileState{} }) {
		p.add("allow swap again", script.ClaimUnit(swapUnit), script.AllowSwap(paths...))
	}
}

// A Sysctl is a kernel setting, with slashes in its key. It lasts until a reboot.
type Sysctl struct{ Key, Value string }

func (s Sysctl) plan(host *facts.Facts, p *Plan) {
	if host.Sysctls[s.Key] != s.Value {
		p.add(s.Key, script.SetSysctl(s.Key, s.Value))
	}
}

// FirewallRules are rules to add to firewalld or ufw. One that the user's rules deny is left out.
type FirewallRules []firewall.Rule

func (rules FirewallRules) plan(_ *facts.Facts, p *Plan) {
	for _, rule := range rules {
		if !rule.Denied {
			p.add(rule.Admits, rule.Lines...)
		}
	}
}
