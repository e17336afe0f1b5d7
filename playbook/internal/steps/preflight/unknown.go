package preflight

import (
	"fmt"
	"strings"

	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
)

// checkAnswers refuses a host whose systemd is silent, as no change to a unit could be undone.
// A node's firewall that is silent must not block its repair.
func checkAnswers(n *node.Node) error {
	if n.Facts.Unknown.Units {
		return node.ErrUnitsUnknown
	}
	if n.IsNode() {
		for _, firewall := range n.Facts.Unknown.Firewalls {
			n.Warn("%s did not list its rules, so they are left as they are", firewall)
		}
	}
	return nil
}

func checkFirewallAnswers(n *node.Node) (found findings) {
	for _, firewall := range n.Facts.Unknown.Firewalls {
		found = append(found, finding{"Firewall", firewall + " did not list its rules, so it may shut the cluster's traffic out", "restart it, or turn it off"})
	}
	return found
}

// checkStoppedRuntime keeps a runtime that has no socket just now from being taken for none.
func checkStoppedRuntime(n *node.Node) findings {
	facts := n.Facts
	hasContainerd := facts.Units[node.ContainerdUnit].Installed
	if len(facts.OtherRuntimes) == 0 || len(facts.CRISockets) > 0 || hasContainerd || n.Host.CRISocket != "" {
		return nil
	}
	return findings{{"StoppedRuntime", fmt.Sprintf("the host has %s, which is not running", strings.Join(facts.OtherRuntimes, " and ")),
		"start it; or, to have containerd installed beside it, set criSocket: " + node.ContainerdSocket}}
}
