// Package callhome has the steps for hosts that nothing can dial: a relay on each master, and a tunnel from each such host.
// Those two are the way in, so no transaction covers them.
package callhome

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/firewall"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/relay"
	"github.com/yurtfleet/yurtfleet/playbook/internal/resource"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
	"github.com/yurtfleet/yurtfleet/templates"
)

const (
	unitFolder  = "/etc/systemd/system/"
	relayUnit   = "yurtfleet-relay.service"
	relayFolder = "/var/lib/yurtfleet-relay/"
)

// StartRelay runs a master's relay, and brings its records up to date.
func StartRelay(relays *relay.Set) node.Step {
	return node.Step{
		Name:        "start-relay",
		ForwardOnly: true,
		Reobserve:   true,
		Check: func(n *node.Node) playbook.Change {
			_, port := relays.Wanted()
			switch {
			case !hasRelay(n, relays) && n.Facts.Units[relayUnit].Active:
				return playbook.Change{Summary: fmt.Sprintf("on port %d; hosts call in again", port), Restarts: []string{relayUnit}}
			case !hasRelay(n, relays):
				return playbook.Change{Summary: fmt.Sprintf("on port %d", port)}
			case len(missingRules(n, port)) > 0:
				return playbook.Change{Summary: fmt.Sprintf("let port %d through the firewall", port)}
			}
			lacks := relays.Lacks(n.Host)
			return playbook.ChangeIf(lacks > 0, "the records of %d hosts", lacks)
		},
		Apply: func(ctx context.Context, n *node.Node) error { return startRelay(ctx, n, relays) },
	}
}

func relayFiles(relays *relay.Set) script.RelayFiles {
	key, port := relays.Wanted()
	return script.RelayFiles{
		Program: templates.Render("units/yurtfleet-relay.sh", nil), Config: templates.Render("configs/relay-sshd.conf", struct{ Port int }{port}),
		Unit: templates.Render("units/"+relayUnit, nil), PublicKey: "ssh-ed25519 " + key.Public() + "\n",
	}
}

func hasRelay(n *node.Node, relays *relay.Set) bool {
	key, _ := relays.Wanted()
	files := relayFiles(relays)
	return runsWith(n, relayUnit,
		resource.File{Path: "/usr/local/lib/yurtfleet-relay.sh", Content: files.Program, Executable: true},
		resource.File{Path: relayFolder + "sshd_config", Content: files.Config},
		resource.File{Path: relayFolder + "key", Content: string(key), Private: true},
		resource.File{Path: relayFolder + "key.pub", Content: files.PublicKey},
		resource.File{Path: unitFolder + relayUnit, Content: files.Unit},
	)
}

// runsWith reports whether the unit runs, now and at every boot, and the host has the files.
func runsWith(n *node.Node, unit string, files ...resource.File) bool {
	state := n.Facts.Units[unit]
	return state.Active && state.Enabled && !slices.ContainsFunc(files, func(file resource.File) bool { return !file.IsOn(&n.Facts) })
}

func missingRules(n *node.Node, port int) resource.FirewallRules {
	if n.Host.Firewall == inventory.FirewallIgnore {
		return nil
	}
	return n.MissingRulesFor(firewall.Port{Number: port, Protocol: "tcp", For: "the relay", Clients: firewall.OtherHosts})
}

func startRelay(ctx context.Context, n *node.Node, relays *relay.Set) error {
	key, port := relays.Wanted()
	var lines []script.Line
	starts := !hasRelay(n, relays)
	if starts {
		lines = append(lines, script.InstallRelay(relayFiles(relays)))
	}
	for _, rule := range missingRules(n, port) {
		if rule.Denied {
			return hint.Add(fmt.Errorf("a rule in %s denies %s", rule.Firewall, rule.Admits), "delete that rule, or put one that allows it first")
		} else if n.Host.Firewall != inventory.FirewallOpen {
			return hint.Add(fmt.Errorf("%s keeps out %s", rule.Firewall, rule.Admits), "set firewall: open, or run: "+rule.Command)
		}
		lines = slices.Concat(lines, []script.Line{script.UseRelayJournal()}, rule.Lines)
	}
	if lines != nil {
		if err := n.ChangeForGood(ctx, []byte(key), lines...); err != nil {
			return err
		}
	}
	read := relays.Refresh
	if starts {
		read = relays.Started
	}
	if err := read(ctx, n.Host); err != nil {
		return err
	}
	if err := relays.Sync(ctx); !relays.IsLive(n.Host) {
		return err
	}
	return nil // what another master lacks is for its own step
}

// RemoveRelay takes a master's away, unless it is the last way to some host.
func RemoveRelay(relays *relay.Set) node.Step {
	return node.Step{
		Name: "remove-relay",
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(n.Facts.HasRelay, "with its key and records")
		},
		Apply: func(ctx context.Context, n *node.Node) error {
			if err := relays.Refresh(ctx, n.Host); err != nil {
				return err
			}
			works := relays.IsLive(n.Host)
			_ = relays.Sync(ctx) // a relay that fails to take this one's records does not count below
			if left := relays.Dependants(ctx, n.Host); works && len(left) > 0 {
				return hint.Add(fmt.Errorf("its relay stays, as the last way to %s", abbreviate(left)),
					"tell those of the other masters, with apply; or reset them with --unenroll too, and with --forget-unreachable or --node for one that is gone")
			}
			if err := n.ChangeWithoutUndo(ctx, script.RemoveRelay()); err != nil {
				return err
			}
			return relays.Refresh(ctx, n.Host)
		},
	}
}

func abbreviate(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
