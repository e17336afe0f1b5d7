// The way in to boxes that call home: relay.sh and tunnel.sh.

package script

import (
	"strconv"

	"github.com/yurtfleet/yurtfleet/internal/shell"
)

// RelayState prints a relay's key and port, and its records unless they still have that digest. Without a relay it prints nothing.
func RelayState(digest string) Line { return call("relay_state", digest) }

// RelayCallers prints who is connected to a relay, and when each was last.
func RelayCallers() Line { return call("relay_callers") }

// PutRecords gives a relay those records on standard input that are newer than its own.
func PutRecords() Line { return call("put_records") }

// RelayFiles are the texts that make a relay, but for its private key.
type RelayFiles struct{ Program, Config, Unit, PublicKey string }

// InstallRelay starts a relay anew, with the private key on standard input.
func InstallRelay(f RelayFiles) Line {
	return call("install_relay", f.Program, f.Config, f.Unit, f.PublicKey)
}

// UseRelayJournal leaves the undo of all later lines to RemoveRelay.
func UseRelayJournal() Line { return call("use_relay_journal") }

// RemoveRelay removes a relay with its key and records.
func RemoveRelay() Line { return call("remove_relay") }

// A Tunnel is what a box needs to call home.
type Tunnel struct {
	Name                                string
	SSHDPort                            int
	Program, Settings, KnownHosts, Unit string
	// MayWait leaves a first enrolment to the box itself, if no relay answers now.
	MayWait bool
}

// InstallTunnel starts a box's tunnels anew, once a relay has let it in with these settings. Standard input has any credential.
func InstallTunnel(t Tunnel) Line {
	when := "now"
	if t.MayWait {
		when = "later"
	}
	return call("install_tunnel", t.Name, when, strconv.Itoa(t.SSHDPort), t.Program, t.Settings, t.KnownHosts, t.Unit)
}

// WithInput gives a line its standard input, in a script that has to stand alone.
func WithInput(input string, line Line) Line {
	return Line{text: "printf %s " + shell.Quote(input) + " | " + line.text}
}

// RemoveTunnel removes a box's key and files. Its connections last until the relays end them.
func RemoveTunnel() Line { return call("remove_tunnel") }
