package preflight

import (
	"fmt"
	"strings"

	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
)

// checkAnswers refuses a host whose systemd is silent, as no change to a unit could be undone.
// A node's firewall that is silent must not block its repair.
func checkAnswers(n *node.Node) error {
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

func checkFirewallAnswers(n *node.Node) (found findings) {
	for _, name := range n.Facts.Unknown.Firewalls {
		found = append(found, finding{"Firewall", name + " did not list its rules, so it may shut the cluster's traffic out", "restart it, or turn it off"})
	}
	return found
}

// checkStoppedRuntime keeps a runtime that has no socket just now from being taken for none.
func checkStoppedRuntime(n *node.Node) findings {
	host := n.Facts
	hasContainerd := host.Units[node.ContainerdUnit].Installed
	if len(host.OtherRuntimes) == 0 || len(host.CRISockets) > 0 || hasContainerd || n.Host.CRISocket != "" {
		return nil
	}
	return findings{{"StoppedRuntime", fmt.Sprintf("the host has %s, which is not running", strings.Join(host.OtherRuntimes, " and ")),
		"start it; or, to have containerd installed beside it, set criSocket: " + facts.ContainerdSocket}}
}
