package relay

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/inventory"
)

const defaultPort = 10222

// Prepare chooses the key and the port that every relay is to have, and notes the revoked names. It changes no master.
func (s *Set) Prepare(ctx context.Context, revoked []string) error {
	// A master that is silent may have the only copy of the key, so none is made then.
	if err := s.Read(ctx); err != nil && !errors.Is(err, ErrNoRelay) {
		return err
	}
	s.Revoke(revoked...)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	found, err := s.identityInUse()
	if err != nil {
		return err
	}
	if asked := s.settings.RelayPort; asked != 0 && found.Port != 0 && asked != found.Port && s.boxes.isInUse() {
		return hint.Addf(fmt.Errorf("cluster.relayPort is %d, but hosts are enrolled or invited to dial port %d", asked, found.Port),
			"leave it out; or take them off first, with: yurtfleet reset --unenroll")
	}
	if found.Key == "" {
		if found.Key, err = newKey(); err != nil {
			return err
		}
	}
	s.secrets.Add(string(found.Key))
	s.wanted = identity{Key: found.Key, Port: cmp.Or(s.settings.RelayPort, found.Port, defaultPort)}
	return nil
}

// identityInUse returns the one that boxes rely on: an imported one, or some relay's. That of a relay which nobody uses may be replaced.
func (s *Set) identityInUse() (identity, error) {
	used, unused, source := s.wanted, identity{}, "the backup"
	for _, m := range s.masters {
		switch {
		case !m.isLive():
		case !m.view.boxes.isInUse():
			unused = cmp.Or(unused, m.view.identity)
		case used.Key == "":
			used, source = m.view.identity, "that of "+m.host.String()
		case used.Key != m.view.Key:
			return identity{}, hint.Add(fmt.Errorf("the relay of %s has hosts of its own, and another key than %s", m.host, source),
				"correct the masters' addresses; or take those hosts off it, with their inventory and: yurtfleet reset --all --unenroll")
		default:
			used.Port = m.view.Port // which may have changed since a backup
		}
	}
	found := cmp.Or(used, unused)
	if found.Key == "" {
		return found, nil
	}
	_, err := found.Key.public()
	return found, err
}

func (all boxes) isInUse() bool {
	for _, box := range all {
		if box.HasKey() || (box.Status == Invited && time.Now().Before(box.Time)) {
			return true
		}
	}
	return false
}

// Wanted returns the key and the port that Prepare has chosen.
func (s *Set) Wanted() (Key, int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.wanted.Key, s.wanted.Port
}

// AreWanted reports whether Prepare has been called, and has succeeded.
func (s *Set) AreWanted() bool {
	key, _ := s.Wanted()
	return key != ""
}

// Locate notes the masters' addresses for boxes, given how each one's SSH address resolves.
func (s *Set) Locate(sshHost func(*inventory.Host) (string, error)) error {
	var addresses []string
	for _, m := range s.masters {
		host, err := sshHost(m.host)
		if err != nil {
			return fmt.Errorf("%s: %w", m.host, err)
		}
		addresses = append(addresses, m.publicAddress(host))
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.dialled = slices.Compact(slices.Sorted(slices.Values(addresses)))
	return nil
}

// Addresses are those that boxes dial.
func (s *Set) Addresses() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.dialled
}

// Started tells the Set of a relay that this run has started, or restarted.
func (s *Set) Started(ctx context.Context, host *inventory.Host) error {
	s.mutex.Lock()
	s.startedAt = time.Now()
	s.mutex.Unlock()
	return s.Refresh(ctx, host)
}

// Refresh reads one master's records, and waits for it.
func (s *Set) Refresh(ctx context.Context, host *inventory.Host) error {
	return s.readOne(ctx, s.masterOf(host))
}

// IsLive reports whether the master has answered with a relay, and has taken all that it was given since.
func (s *Set) IsLive(host *inventory.Host) bool { return slices.Contains(s.live(), s.masterOf(host)) }

// exportFormat is that of the relays' state in a backup.
const exportFormat = 1

type export struct {
	Format int `json:"format"`
	identity
	Boxes []string `json:"boxes"`
}

// Export returns the relays' state for a backup, or nil if there is none.
func (s *Set) Export(ctx context.Context) ([]byte, error) {
	if err := s.Read(ctx); errors.Is(err, ErrNoRelay) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read the relays' state: %w", err)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	found, err := s.identityInUse()
	if err != nil {
		return nil, err
	}
	return json.MarshalIndent(export{Format: exportFormat, identity: found, Boxes: s.boxes.lines()}, "", "  ")
}

// Import takes what Export gave, before Prepare.
func (s *Set) Import(text []byte) error {
	var state export
	err := json.Unmarshal(text, &state)
	if state.Format > exportFormat {
		return hint.Add(fmt.Errorf("the backup's relays have format %d, and this yurtfleet reads up to %d", state.Format, exportFormat), "use a newer yurtfleet")
	}
	records, recordsErr := parseBoxes(state.Boxes)
	if err := cmp.Or(err, recordsErr); err != nil {
		return fmt.Errorf("read the backup's relays: %w", err)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.wanted = state.identity
	s.boxes.merge(records)
	return nil
}
