package preflight

import (
	"fmt"
	"strings"

	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
)

// checkUnknownFacts refuses a host whose systemd does not answer, as no change to a unit could be undone.
// On a node, a firewall that does not answer is only a warning, so that it blocks no repair.
func checkUnknownFacts(n *node.Node) error {
	if n.Facts.Unknown.Units {
		return facts.ErrUnitsUnknown
	}
	if n.IsNode() {
		for _, name := range n.Facts.Unknown.Firewalls {
			n.Warn("%s did not list its rules, so they are left as they are", name)
		}
	}
	return nil
}

func checkUnknownFirewalls(n *node.Node) (found findings) {
	for _, name := range n.Facts.Unknown.Firewalls {
		found = append(found, finding{"Firewall", name + " did not list its rules, so it may shut the cluster's traffic out", "restart it, or turn it off"})
	}
	return found
}

// checkStoppedRuntime finds a runtime that is installed but has no socket, so that containerd is not installed beside it.
func checkStoppedRuntime(n *node.Node) findings {
	host := n.Facts
	hasContainerd := host.Units[node.ContainerdUnit].Installed
	if len(host.OtherRuntimes) == 0 || len(host.CRISockets) > 0 || hasContainerd || n.Host.CRISocket != "" {
		return nil
	}
	return findings{{"StoppedRuntime", fmt.Sprintf("the host has %s, which is not running", strings.Join(host.OtherRuntimes, " and ")),
		"start it; or, to have containerd installed beside it, set criSocket: " + facts.ContainerdSocket}}
}
