package preflight

import (
	"slices"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
)

// A tool is a program that a host needs, with its package in Debian's family and in Red Hat's.
type tool struct{ name, deb, rpm string }

func neededTools(n *node.Node) []tool {
	tools := []tool{
		{"ip", "iproute2", "iproute"}, {"flock", "util-linux", "util-linux"}, {"mount", "mount", "util-linux"},
		{"sha256sum", "coreutils", "coreutils"}, {"truncate", "coreutils", "coreutils"},
	}
	// kubeadm has had its say on an inherited node. But there too, iptables or nft must close the hub's port to pods.
	lacksIPTables, proxyUsesNFT := n.Facts.Lacks["iptables"], n.Cluster.Inventory.Cluster.KubeProxy["mode"] == "nftables"
	if (lacksIPTables && n.NeedsHub()) || (!n.IsInherited() && (lacksIPTables || proxyUsesNFT)) {
		tools = append(tools, tool{"nft", "nftables", "nftables"})
	}
	switch {
	case n.IsNode():
	case artifact.IsOlder(n.Cluster.Spec.Kubernetes, "1.33.0"):
		tools = append(tools, tool{"nsenter", "util-linux", "util-linux"})
	default:
		tools = append(tools, tool{"losetup", "mount", "util-linux"})
	}
	if n.NeedsHub() && n.Facts.Lacks["wget"] { // one of the two asks the hub whether it is ready
		tools = append(tools, tool{"bash", "bash", "bash"})
	}
	return tools
}

func checkTools(n *node.Node) (found findings) {
	if n.Facts.Lacks["systemd"] {
		found = append(found, finding{"FileExisting-systemd", "the host lacks systemd", "use a system that boots with it"})
	}
	for _, t := range neededTools(n) {
		if n.Facts.Lacks[t.name] {
			found = append(found, finding{"FileExisting-" + t.name, "the host lacks " + t.name, installHint(n, t.deb, t.rpm)})
		}
	}
	if n.Facts.Has32BitUserland {
		found = append(found, finding{"Userland", "the host has a 64-bit kernel but a 32-bit system, on which the kubelet cannot run", "install the 64-bit edition"})
	}
	return found
}

// checkFilterWorks checks that nft or iptables can list its rules. checkTools reports a host that has neither.
func checkFilterWorks(n *node.Node, seen inspection) findings {
	lacks := n.Facts.Lacks
	switch {
	case slices.Contains(seen.values["filter"], "nft"), slices.Contains(seen.values["filter"], "iptables"), lacks["nft"] && lacks["iptables"]:
		return nil
	case lacks["nft"]:
		return findings{{"PacketFilter", "iptables does not work, and the host has no nft", installHint(n, "nftables", "nftables")}}
	}
	return findings{{"PacketFilter", "neither nft nor iptables works", "reboot if the kernel was upgraded; else see why with: nft list ruleset"}}
}

// installHint returns a hint with the command that installs a package.
func installHint(n *node.Node, deb, rpm string) string {
	switch manager := n.Facts.PackageManager; manager {
	case "apt-get":
		return "run: apt-get update && apt-get install -y " + deb
	case "dnf", "yum":
		return "run: " + manager + " install -y " + rpm
	}
	return "install the package that Debian calls " + deb
}
