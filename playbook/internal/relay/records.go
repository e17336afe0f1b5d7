package relay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/inventory"
)

// Invite makes a credential for the name, in place of any earlier one and of any enrolment. Sync passes it on.
func (s *Set) Invite(name string, expires time.Time) (Key, error) {
	credential, err := newKey()
	if err != nil {
		return "", err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	known := s.boxes.recordOf(name)
	if known.Status == Revoked {
		return "", hint.Add(errors.New(name+" is revoked"), "give the box another name")
	}
	if !slices.ContainsFunc(s.masters, func(m *master) bool { return m.isLive() && m.view.identity == s.wanted }) {
		return "", hint.Add(fmt.Errorf("no relay runs on port %d yet", s.wanted.Port), "set them up with: yurtfleet init")
	}
	box := known.next(Invited)
	box.Time, box.Key = expires, credential.Public()
	s.boxes[name] = box
	return credential, nil
}

// Remove ends the enrolments and invitations of those names, and reports whether there were any. Sync passes that on.
func (s *Set) Remove(names ...string) (found bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, name := range names {
		if box := s.boxes[name]; box.HasKey() || box.Status == Invited {
			s.boxes[name], found = box.next(Removed), true
		}
	}
	return found
}

// Revoke is Remove for good, and also for names that are unknown so far.
func (s *Set) Revoke(names ...string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, name := range names {
		if box := s.boxes.recordOf(name); box.Status != Revoked {
			s.boxes[name] = box.next(Revoked)
		}
	}
}

// Enrolled names the boxes that the relays let in.
func (s *Set) Enrolled() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.boxes.withKeys()
}

// Lacks counts the records that Sync would give to the master's relay. It is zero for one that has not answered.
func (s *Set) Lacks(host *inventory.Host) int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if m := s.masterOf(host); m.isLive() {
		return len(s.boxes.newerThan(m.view.boxes))
	}
	return 0
}

// A PartialError means that some relays have taken the records, and others could not be told.
type PartialError struct{ Err error }

func (e PartialError) Error() string { return "not every relay has been told: " + e.Err.Error() }
func (e PartialError) Unwrap() error { return e.Err }

// Sync gives each relay that has answered the records that it lacks. A box whose key that replaces is hung up on.
func (s *Set) Sync(ctx context.Context) error {
	select {
	case s.writing <- struct{}{}:
		defer func() { <-s.writing }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	s.mutex.Lock()
	ours, err := s.identityInUse()
	s.mutex.Unlock()
	if err != nil {
		return err
	}
	var all sync.WaitGroup
	for _, m := range s.live() {
		all.Go(func() { s.syncOne(ctx, m, ours) })
	}
	all.Wait()
	someHaveThem := len(s.live()) > 0
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !someHaveThem {
		return s.whyNoRelay()
	} else if err := s.silence(); err != nil {
		return PartialError{err}
	}
	return nil
}

// SyncSome is Sync for a change that a later run can pass on to the relays that are missing now.
func (s *Set) SyncSome(ctx context.Context) error {
	if err := s.Sync(ctx); !errors.As(err, new(PartialError)) {
		return err
	}
	return nil
}

// syncOne passes over a relay that has yet to get the key or the port. With records, it would pass for one that boxes rely on.
func (s *Set) syncOne(ctx context.Context, m *master, ours identity) {
	s.mutex.Lock()
	records, isOurs := s.boxes.newerThan(m.view.boxes), m.view.identity == ours
	s.mutex.Unlock()
	if len(records) == 0 || !isOurs {
		return
	}
	err := m.put(ctx, records)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if err != nil {
		m.err = fmt.Errorf("write its relay's records: %w", err)
		return
	}
	theirs := boxes{} // a read that is under way has the earlier map
	maps.Copy(theirs, m.view.boxes)
	theirs.merge(records)
	m.view.boxes, m.view.digest = theirs, ""
	s.boxes.merge(records)
}
