package node

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/inventory"
)

// System holds the facts of the system under a node.
type System struct {
	Modules map[string]ModuleState
	// Swaps names the active swap areas. SwapUsed and MemoryAvailable are in bytes.
	Swaps                     []string
	SwapUsed, MemoryAvailable int64

	traces []trace
	// firewalls holds those that are active.
	firewalls []firewall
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

// A trace is a path that an installer of Kubernetes leaves.
type trace struct{ installer, path string }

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
	system.firewalls = parseFirewalls(values)
	return system
}

func kibibytes(text string) int64 {
	count, _ := strconv.ParseInt(text, 10, 64) // what the kernel does not tell counts as none
	return count << 10
}

// SwapFitsInMemory tells whether swap can be turned off, with a tenth of the available memory to spare.
func (s System) SwapFitsInMemory() bool { return s.SwapUsed <= s.MemoryAvailable/10*9 }

// NeededModules lists the kernel modules that the runtime and the pod network need.
func (n *Node) NeededModules() []string {
	if n.Cluster.Spec.CNI == inventory.Flannel {
		return []string{"overlay", "br_netfilter", "vxlan"}
	}
	return []string{"overlay", "br_netfilter"}
}

// FetchedArtifacts lists all that FetchArtifacts got.
func (n *Node) FetchedArtifacts() []artifact.Artifact {
	return slices.Collect(maps.Values(n.artifacts))
}

// Foreign is a Kubernetes that something else put on the host, or what is left of it.
type Foreign struct {
	// Name is kubeadm, yurtadm, k3s, RKE2, k0s or MicroK8s.
	Name string
	// Evidence is a path that shows it.
	Evidence string
	// Remedy is the command that removes it.
	Remedy string
	// Wipeable is true when that command is our own reset.
	Wipeable bool
}

// ForeignInstall finds an installation that the journal does not own.
func (n *Node) ForeignInstall() (Foreign, bool) {
	wipe := fmt.Sprintf("yurtfleet reset --host %s --wipe-foreign", n.Host)
	if joined := n.Facts.Journal.Committed.Cluster; joined != "" && n.Facts.CA != "" && n.Facts.CA != joined { // moved by hand since
		return Foreign{Name: "kubeadm", Evidence: "another cluster's /etc/kubernetes/pki/ca.crt", Remedy: wipe, Wipeable: true}, true
	}
	claims := n.Facts.Journal.claims
	i := slices.IndexFunc(n.Facts.System.traces, func(t trace) bool {
		return !claims[claim{"path", t.path}] && (!n.ranKubeadm() || uninstaller(t.installer) != "")
	})
	if i < 0 {
		return Foreign{}, false
	}
	found := n.Facts.System.traces[i]
	foreign := Foreign{Name: found.installer, Evidence: found.path, Remedy: uninstaller(found.installer)}
	if foreign.Remedy == "" {
		foreign.Remedy, foreign.Wipeable = wipe, true
	}
	return foreign, true
}

// uninstaller is empty for installers that work through kubeadm, as we do.
func uninstaller(installer string) string {
	return map[string]string{
		"k3s":      "k3s-uninstall.sh (on an agent, k3s-agent-uninstall.sh)",
		"RKE2":     "rke2-uninstall.sh",
		"k0s":      "k0s stop; k0s reset",
		"MicroK8s": "snap remove --purge microk8s",
	}[installer]
}
