package facts

import (
	"strconv"
	"strings"

	"github.com/yurtfleet/yurtfleet/playbook/internal/firewall"
)

// System holds the facts of the system under a node.
type System struct {
	Modules map[string]ModuleState
	// Swaps names the active swap areas. SwapUsed and MemoryAvailable are in bytes.
	Swaps                     []string
	SwapUsed, MemoryAvailable int64

	traces []trace
	// Firewalls holds those that are active.
	Firewalls []firewall.Firewall
}

// A ModuleState says whether the kernel has a module, or could have.
type ModuleState string

// The states of a module.
const (
	ModulePresent   ModuleState = "present" // loaded or built in
	ModuleLoadable  ModuleState = "loadable"
	ModuleForbidden ModuleState = "forbidden"
	ModuleMissing   ModuleState = "missing"
)

func parseSystem(values map[string][]string) System {
	system := System{Modules: map[string]ModuleState{}, MemoryAvailable: kibibytes(strings.Join(values["memory-available"], ""))}
	for name, state := range pairs(values["module"]) {
		system.Modules[name] = ModuleState(state)
	}
	for _, line := range values["swap"] {
		if fields := strings.Fields(line); len(fields) == 3 {
			system.Swaps = append(system.Swaps, fields[0])
			system.SwapUsed += kibibytes(fields[1])
		}
	}
	for _, line := range values["trace"] {
		installer, path, _ := strings.Cut(line, " ")
		system.traces = append(system.traces, trace{installer, path})
	}
	system.Firewalls = firewall.Parse(values)
	return system
}

func kibibytes(text string) int64 {
	count, _ := strconv.ParseInt(text, 10, 64) // what the kernel does not tell counts as none
	return count << 10
}

// SwapFitsInMemory reports whether swap can be turned off, with a tenth of the available memory to spare.
func (s System) SwapFitsInMemory() bool { return s.SwapUsed <= s.MemoryAvailable/10*9 }
