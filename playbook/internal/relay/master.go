package relay

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// A master is one of the inventory's, which may have a relay. Its login is apart from the run's own, which
// uploads to boxes would hold up, and which some plays close early.
type master struct {
	host    *inventory.Host
	session *node.Session
	lanes   [laneCount]lane

	// The Set's mutex guards these. readSince is zero while no read is under way.
	view      view
	err       error
	hasRead   bool
	readSince time.Time
}

// A view is what a master has said of its relay. It is zero if there is none.
type view struct {
	identity
	boxes  boxes
	digest string
}

// An identity is what all relays have in common, and what a box relies on.
type identity struct {
	Key  Key `json:"key"`
	Port int `json:"port"`
}

func (m *master) isLive() bool { return m.err == nil && m.view.Key != "" }

// read asks for the relay's state. The records are only sent if they differ from those known.
func (m *master) read(ctx context.Context, known view) (view, error) {
	if err := m.session.Connect(ctx); err != nil {
		return view{}, err
	}
	output, err := m.session.Query(ctx, script.RelayState(known.digest))
	if err != nil || len(output) == 0 {
		return view{}, err
	}
	values := facts.ParseValues(string(output))
	text := func(name string) string { return strings.Join(values[name], "") }
	key, keyErr := base64.StdEncoding.DecodeString(text("key"))
	port, portErr := strconv.Atoi(text("port"))
	if err := cmp.Or(keyErr, portErr); err != nil {
		return view{}, fmt.Errorf("its relay is damaged: %w", err)
	}
	found := view{identity: identity{Key: Key(key), Port: port}, boxes: known.boxes, digest: text("digest")}
	if found.digest != known.digest {
		found.boxes, err = parseBoxes(values["box"])
	}
	return found, err
}

func (m *master) put(ctx context.Context, records boxes) error {
	const timeout = 30 * time.Second // a master that has just been cut off must not hold up the others for minutes
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	_, err := m.session.QueryWith(ctx, []byte(strings.Join(records.lines(), "\n")+"\n"), script.PutRecords())
	return err
}

// publicAddress is how boxes dial it: by a name if it has one, as that may come to stand for another machine.
func (m *master) publicAddress(sshHost string) string {
	if _, err := netip.ParseAddr(sshHost); err != nil && strings.Contains(sshHost, ".") {
		return cmp.Or(m.host.PublicAddress, sshHost)
	}
	return cmp.Or(m.host.PublicAddress, m.host.AdvertiseAddress, m.host.NodeIP, sshHost)
}
