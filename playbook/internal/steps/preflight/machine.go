package preflight

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
)

func checkModules(n *node.Node) (found findings) {
	for _, name := range n.NeededModules() {
		switch n.Facts.System.Modules[name] {
		case facts.ModuleMissing:
			found = append(found, finding{"Module-" + name, "the kernel has no module " + name,
				"reboot if the kernel was upgraded; else " + installHint(n, `linux-modules-extra-"$(uname -r)"`, `kernel-modules-extra-"$(uname -r)"`)})
		case facts.ModuleForbidden:
			found = append(found, finding{"Module-" + name, "the host forbids loading the module " + name,
				"remove its install line from /etc/modprobe.d, or load it before kernel.modules_disabled is set"})
		}
	}
	return found
}

func checkSwap(n *node.Node) findings {
	system := n.Facts.System
	if n.Host.Swap == inventory.SwapKeep || system.SwapFitsInMemory() {
		return nil
	}
	return findings{{"Swap", fmt.Sprintf("swap cannot be turned off: it holds %s, and %s of memory is available", mebibytes(system.SwapUsed), mebibytes(system.MemoryAvailable)),
		"free some memory, or set swap: keep for this host"}}
}

func mebibytes(bytes int64) string { return fmt.Sprintf("%d MiB", bytes>>20) }

// maxSkew keeps any two hosts within the five minutes by which Kubernetes backdates certificates.
const maxSkew = 150 * time.Second

func checkClock(seen inspection) findings {
	seconds, ok := seen.number("clock")
	clock := time.Unix(seconds, 0)
	skew, direction := clock.Sub(seen.answered), "ahead of"
	if skew < 0 {
		skew, direction = seen.asked.Sub(clock), "behind"
	}
	if !ok || skew <= maxSkew {
		return nil
	}
	return findings{{"Clock", fmt.Sprintf("the host's clock says %s, which is %s %s this machine's, so certificates would not be valid", clock.UTC().Format(time.RFC3339), skew.Round(time.Second), direction),
		"set whichever is wrong, as with: timedatectl set-ntp true"}}
}

// checkSize applies kubeadm's minimum of CPUs and memory for a master.
func checkSize(n *node.Node, seen inspection) (found findings) {
	const minCPUs, minMemory = 2, 1700 << 20
	if !n.IsMaster() {
		return nil
	}
	if cpus, ok := seen.number("cpus"); ok && cpus < minCPUs {
		found = append(found, finding{"NumCPU", fmt.Sprintf("a master needs %d CPUs, and the host has %d", minCPUs, cpus), "give it more, or add NumCPU to ignorePreflightErrors"})
	}
	if kib, ok := seen.number("memory"); ok && kib<<10 < minMemory {
		found = append(found, finding{"Mem", fmt.Sprintf("a master needs %s of memory, and the host has %s", mebibytes(minMemory), mebibytes(kib<<10)), "give it more, or add Mem to ignorePreflightErrors"})
	}
	return found
}

func checkCgroups(seen inspection) findings {
	needed := []string{"cpu", "cpuset", "memory", "pids"}
	if seen.text("cgroup-v2") == "" {
		needed = append(needed, "cpuacct", "devices", "freezer")
	}
	missing := slices.DeleteFunc(needed, func(name string) bool { return slices.Contains(seen.values["controller"], name) })
	if len(missing) == 0 {
		return nil
	}
	remedy := "take any cgroup_disable off the kernel's command line and reboot; in a container, have them delegated to it"
	if file := seen.text("boot-line"); file != "" && slices.Contains(missing, "memory") {
		remedy = "a Raspberry Pi boots without it; run: sed -i '1 s/$/ cgroup_enable=memory cgroup_memory=1/' " + file + " && reboot"
	}
	return findings{{"Cgroups", "the kubelet needs cgroup controllers that are off: " + strings.Join(missing, ", "), remedy}}
}

func checkRuntime(n *node.Node, seen inspection) (found findings) {
	runtime := n.Runtime()
	if runtime.Ours { // it has the CRI, and confines no container
		return nil
	}
	switch seen.text("cri") {
	case "disabled":
		found = append(found, finding{"CRI", "the containerd at " + runtime.Socket + " has its CRI turned off, as Docker's package leaves it",
			`run: sed -i -E '/^disabled_plugins/ s/"(io.containerd.grpc.v1.)?cri",? *//' /etc/containerd/config.toml && systemctl restart containerd`})
	case "error":
		found = append(found, finding{"CRI", "the containerd at " + runtime.Socket + " could not start its CRI", "see why with: ctr plugins list --detailed"})
	}
	if seen.text("confined") != "" {
		found = append(found, finding{"SELinux", "SELinux is enforcing and the host's runtime confines containers, so system pods may be denied the host's files",
			"if your policy allows them, add SELinux to ignorePreflightErrors; else run: setenforce 0 && sed -i s/^SELINUX=enforcing/SELINUX=permissive/ /etc/selinux/config"})
	}
	return found
}
