package node

import (
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
	"github.com/yurtfleet/yurtfleet/templates"
)

// A Module is a kernel module that is loaded. It lasts until a reboot.
type Module string

func (m Module) plan(facts *Facts, p *plan) {
	if facts.System.Modules[string(m)] == ModuleLoadable {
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

func (SwapOff) plan(facts *Facts, p *plan) {
	// First, so that its undo comes when the files are gone.
	if system := facts.System; len(system.Swaps) > 0 && system.SwapFitsInMemory() {
		p.add("turn off "+strings.Join(system.Swaps, ", "), script.TurnSwapOff())
	}
	// The unit is not started: that would wait for the end of a boot that may still be going on.
	Prepared{By: script.ClaimUnit(swapUnit), Resource: Group{
		File{Path: swapDropIn, Content: templates.Render("units/swap.conf", swapDropIn)},
		File{Path: swapUnitFile, Content: templates.Render("units/"+swapUnit, nil)},
	}}.plan(facts, p)
	if _, enabled := facts.Files[swapUnitLink]; !enabled {
		p.add("enable "+swapUnit, script.PutSymlink(swapUnitLink, swapUnitFile))
	}
}

// SwapKept takes back an earlier SwapOff.
type SwapKept struct{}

func (SwapKept) plan(facts *Facts, p *plan) {
	paths := []string{swapUnitLink, swapUnitFile, swapDropIn}
	if slices.ContainsFunc(paths, func(path string) bool { return facts.Files[path] != FileState{} }) {
		p.add("allow swap again", script.ClaimUnit(swapUnit), script.AllowSwap(paths...))
	}
}
