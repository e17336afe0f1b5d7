package callhome

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/yurtfleet/yurtfleet/internal/shell"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/relay"
	"github.com/yurtfleet/yurtfleet/playbook/internal/resource"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
	"github.com/yurtfleet/yurtfleet/templates"
)

const (
	tunnelUnit   = "yurtfleet-tunnel.service"
	tunnelFolder = "/var/lib/yurtfleet-tunnel/"
	// benchTime is how long the credential lasts with which a run enrols a host that it is logged in to.
	benchTime = time.Hour
)

// Tunnel returns what the host needs to call home, but for a credential.
func Tunnel(host *inventory.Host, sshdPort int, relays *relay.Set) script.Tunnel {
	key, port := relays.Wanted()
	// A host gives up a connection that has left so many pings unanswered. They must come sooner than the relay's own.
	seconds, pings := 15, 2
	if host.Metered {
		seconds, pings = 28, 1
	}
	return script.Tunnel{
		Name: host.Name, SSHDPort: sshdPort,
		Program: templates.Render("units/yurtfleet-tunnel.sh", nil), Unit: templates.Render("units/"+tunnelUnit, nil),
		KnownHosts: "relay ssh-ed25519 " + key.Public() + "\n",
		Settings: fmt.Sprintf("NAME=%s\nADDRESS=%s\nRELAYS=%s\nPORT=%d\nPING=%d\nPINGS=%d\n",
			shell.Quote(host.Name), relays.Box(host.Name).Address, shell.Quote(strings.Join(relays.Addresses(), " ")), port, seconds, pings),
	}
}

// StartTunnel enrols a host that was dialled at its address. Of any other, it keeps the settings current, and confirms the claim.
func StartTunnel(relays *relay.Set) node.Step {
	return node.Step{
		Name:        "call-home",
		ForwardOnly: true,
		Reobserve:   true,
		Check: func(n *node.Node) playbook.Change {
			switch box := relays.Box(n.Name); {
			case !box.HasKey() || !n.Facts.HasTunnel:
				return playbook.Change{Summary: "enrol it"}
			case !hasTunnel(n, relays):
				return playbook.Change{Summary: "to " + strings.Join(relays.Addresses(), ", "), Restarts: []string{tunnelUnit}}
			default:
				return playbook.ChangeIf(box.Status == relay.Claimed, "confirm its enrolment")
			}
		},
		Apply: func(ctx context.Context, n *node.Node) error { return startTunnel(ctx, n, relays) },
	}
}

func hasTunnel(n *node.Node, relays *relay.Set) bool {
	tunnel := Tunnel(n.Host, n.LoginPort(), relays)
	return runsWith(n, tunnelUnit,
		resource.File{Path: tunnelFolder + "tunnel.sh", Content: tunnel.Program, Private: true},
		resource.File{Path: tunnelFolder + "settings", Content: tunnel.Settings, Private: true},
		resource.File{Path: tunnelFolder + "known_hosts", Content: tunnel.KnownHosts, Private: true},
		resource.File{Path: unitFolder + tunnelUnit, Content: tunnel.Unit},
	)
}

func startTunnel(ctx context.Context, n *node.Node, relays *relay.Set) (err error) {
	var credential relay.Key
	if !relays.Box(n.Name).HasKey() || !n.Facts.HasTunnel {
		if credential, err = relays.Invite(n.Name, time.Now().Add(benchTime)); err != nil {
			return err
		}
		n.Cluster.Secrets.Add(string(credential))
	}
	if err := relays.SyncSome(ctx); err != nil || (credential == "" && hasTunnel(n, relays)) {
		return err
	}
	tunnel := Tunnel(n.Host, n.LoginPort(), relays)
	if err := n.ChangeForGood(ctx, []byte(credential), script.InstallTunnel(tunnel)); err != nil || credential == "" {
		return err
	}
	if err := relays.Read(ctx); err != nil {
		return err
	}
	if !relays.Box(n.Name).HasKey() {
		return errors.New("it has enrolled with a relay that this run cannot reach")
	}
	return relays.SyncSome(ctx)
}

// RemoveTunnel takes away a host's key and files. It stays connected until the relays have been told.
func RemoveTunnel() node.Step {
	return node.Step{
		Name:  "remove-tunnel",
		Check: func(n *node.Node) playbook.Change { return playbook.ChangeIf(n.Facts.HasTunnel, "with its key") },
		Apply: func(ctx context.Context, n *node.Node) error { return n.ChangeWithoutUndo(ctx, script.RemoveTunnel()) },
	}
}
