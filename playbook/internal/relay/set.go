// Package relay is the workstation's side of calling home: it reads and writes the records of the masters' relays,
// and dials boxes through them. It needs no cluster and takes no lock, as any two copies of a record can be merged.
package relay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/redact"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/transport"
)

// patience is how long other masters may take once one has answered for the relays.
const patience = 2 * time.Second

// ErrNoRelay means that every master has answered, and none has a relay.
var ErrNoRelay = hint.Add(errors.New("no master has a relay yet"), "set them up with: yurtfleet init")

// A Set is the relays of an inventory's masters during one run. It connects when it is first used, and is safe for concurrent use.
type Set struct {
	settings inventory.Cluster
	masters  []*master
	secrets  *redact.Redactor
	// ssh logs in to the relays themselves, and never waits for one.
	ssh         *transport.Dialer
	dialTimeout time.Duration
	// ctx ends with Close. Reads run under it, as they may outlast their caller.
	ctx    context.Context
	cancel context.CancelFunc
	// writing is full during a Sync.
	writing chan struct{}

	mutex sync.Mutex
	// boxes merges all that the run has read, imported and decided.
	boxes boxes
	// wanted is what each relay is to have, once Prepare has chosen that. dialled is how boxes reach them.
	wanted  identity
	dialled []string
	// readAt is when the last read began, and startedAt when this run last started a relay.
	readAt, startedAt time.Time
	// isRead is true once enough masters have answered to go by.
	isRead bool
}

// NewSet returns a Set, which the caller must close. A connectTimeout of zero means the transport's default.
func NewSet(inv *inventory.Inventory, dial node.Dialer, connectTimeout time.Duration, secrets *redact.Redactor) *Set {
	s := &Set{
		settings: inv.Cluster, secrets: secrets, boxes: boxes{}, writing: make(chan struct{}, 1),
		ssh: transport.NewDialer(transport.Options{ConnectTimeout: connectTimeout}), dialTimeout: connectTimeout,
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	for i := range inv.Hosts {
		if host := &inv.Hosts[i]; host.Role == inventory.Master {
			s.masters = append(s.masters, &master{host: host, session: node.NewSession(host, dial)})
		}
	}
	return s
}

// RequireMasters refuses an inventory whose hosts have nowhere to call.
func RequireMasters(inv *inventory.Inventory) error {
	at := slices.IndexFunc(inv.Hosts, func(h inventory.Host) bool { return h.CallHome })
	if at < 0 || inv.Hosts[0].Role == inventory.Master {
		return nil
	}
	return hint.Add(fmt.Errorf("%s calls home, and the inventory has no master", inv.Hosts[at]), "list the masters, whose relays lead to it")
}

// Close ends the logins to the relays.
func (s *Set) Close() {
	s.cancel()
	_ = s.ssh.Close() // which never fails
}

// Read asks all masters for their records. It fails if none with a relay answers.
func (s *Set) Read(ctx context.Context) error { return s.readIfOlder(ctx, 0) }

// startReads asks each master that is not being asked already, unless that was done within age.
func (s *Set) startReads(age time.Duration) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if time.Since(s.readAt) < age {
		return
	}
	s.readAt = time.Now()
	for _, m := range s.masters {
		if m.readSince.IsZero() {
			m.readSince = s.readAt
			go s.readOne(s.ctx, m) //nolint:errcheck // it is kept with the master
		}
	}
}

func (s *Set) readIfOlder(ctx context.Context, age time.Duration) error {
	s.startReads(age)
	var liveSince time.Time
	for tick := time.Tick(patience / 200); ; {
		if done, err := s.hasRead(&liveSince); done {
			return err
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// hasRead reports whether enough masters have answered. It notes when it first saw a fresh answer from a relay.
func (s *Set) hasRead(liveSince *time.Time) (bool, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var reading []*master
	for _, m := range s.masters {
		if !m.readSince.IsZero() {
			reading = append(reading, m)
		} else if m.isLive() && liveSince.IsZero() {
			*liveSince = time.Now()
		}
	}
	if liveSince.IsZero() {
		return reading == nil, s.whyNoRelay()
	}
	isLongOverdue := func(m *master) bool { return liveSince.Sub(m.readSince) > 3*patience }
	enough := time.Since(*liveSince) >= patience || len(slices.DeleteFunc(reading, isLongOverdue)) == 0
	s.isRead = s.isRead || enough
	return enough, nil
}

func (s *Set) whyNoRelay() error {
	if err := s.silence(); err != nil {
		return fmt.Errorf("no relay answers: %w", err)
	}
	return ErrNoRelay
}

// silence joins the errors of the masters that may have a relay, and have not said.
func (s *Set) silence() (all error) {
	for _, m := range s.masters {
		if m.err != nil {
			all = errors.Join(all, fmt.Errorf("%s: %w", m.host, m.err))
		} else if !m.hasRead {
			all = errors.Join(all, fmt.Errorf("%s has not answered in time", m.host))
		}
	}
	return all
}

func (s *Set) readOne(ctx context.Context, m *master) error {
	s.mutex.Lock()
	known := m.view
	s.mutex.Unlock()
	found, err := m.read(ctx, known)
	s.secrets.Add(string(found.Key))
	s.mutex.Lock()
	defer s.mutex.Unlock()
	m.err, m.readSince = err, time.Time{}
	if err == nil {
		m.view, m.hasRead = found, true
		s.boxes.merge(found.boxes)
	}
	return err
}

// Box returns the newest record of that name that the run knows, which may be zero.
func (s *Set) Box(name string) Box {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.boxes[name]
}

// live lists the masters whose relay has answered.
func (s *Set) live() []*master {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(s.masters), func(m *master) bool { return !m.isLive() })
}

func (s *Set) masterOf(host *inventory.Host) *master {
	return s.masters[slices.IndexFunc(s.masters, func(m *master) bool { return m.host == host })]
}
