package relay

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/yurtfleet/yurtfleet/internal/clock"
	"github.com/yurtfleet/yurtfleet/transport"
)

const (
	// sshdPort is where each box listens, at its own address inside a relay.
	sshdPort = 10022
	// laneCount logins to one relay share its boxes, as each can have only 2 MB under way.
	laneCount = 8
	// headStart is how long a relay has before the next is tried too. A tunnel that has died looks open for a minute.
	headStart = 1500 * time.Millisecond
	// recordsLast is how long the records do for a box that has no key yet.
	recordsLast = 5 * time.Second
	// callInTime is how long a box may take to find a relay that has just started.
	callInTime = 50 * time.Second
)

// TunnelTo returns the way to a box.
func (s *Set) TunnelTo(name string) *transport.ReverseTunnel {
	return &transport.ReverseTunnel{Name: name, Open: func(ctx context.Context) (net.Conn, ssh.PublicKey, error) { return s.open(ctx, name) }}
}

func (s *Set) open(ctx context.Context, name string) (net.Conn, ssh.PublicKey, error) {
	box, err := s.find(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	key, err := box.hostKey()
	if err != nil {
		return nil, nil, err
	}
	conn, err := s.dialAny(ctx, box)
	for err != nil && s.isCallingIn() && clock.Sleep(ctx, time.Second) == nil {
		conn, err = s.dialAny(ctx, box)
	}
	if err != nil { // it may have been enrolled anew, or a master may be back
		s.startReads(recordsLast)
	}
	return conn, key, err
}

// find returns the record of a box that has a key.
func (s *Set) find(ctx context.Context, name string) (Box, error) {
	s.mutex.Lock()
	known, isRead := s.boxes[name], s.isRead
	s.mutex.Unlock()
	if isRead && known.HasKey() {
		return known, nil
	}
	if err := s.readIfOlder(ctx, recordsLast); err != nil {
		return Box{}, err
	}
	switch box := s.Box(name); {
	case box.HasKey():
		return box, nil
	case box.Status == Revoked:
		return box, errors.New("it is revoked")
	case box.Status == Invited && time.Now().Before(box.Time):
		return box, errors.New("its enrolment script has not run yet")
	case box.Status == Invited:
		return box, errors.New("its enrolment script has expired; make another with: yurtfleet enroll " + name)
	}
	return Box{}, errors.New("it is not enrolled; see: yurtfleet enroll " + name)
}

func (s *Set) isCallingIn() bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return time.Since(s.startedAt) < callInTime
}

// dialAny takes the first relay through which the box's sshd speaks. Boxes differ in which they try first.
func (s *Set) dialAny(ctx context.Context, box Box) (net.Conn, error) {
	relays, spread := s.relaysOf(box), int(box.Address.As4()[3])
	if len(relays) == 0 {
		return nil, errors.New("no relay answers")
	}
	relays = slices.Concat(relays[spread%len(relays):], relays[:spread%len(relays)])

	ctx, cancel := context.WithTimeoutCause(ctx, cmp.Or(s.dialTimeout, 15*time.Second), errors.New("timed out"))
	defer cancel()
	type attempt struct {
		conn net.Conn
		err  error
	}
	attempts, returned := make(chan attempt), make(chan struct{})
	defer close(returned)
	var errs []error
	for started := 0; len(errs) < len(relays); {
		if started < len(relays) {
			go func(m *master) {
				conn, err := s.dialThrough(ctx, m, box)
				select {
				case attempts <- attempt{conn, err}:
				case <-returned:
					if err == nil {
						_ = conn.Close()
					}
				}
			}(relays[started])
			started++
		}
		select {
		case a := <-attempts:
			if a.err == nil {
				return a.conn, nil
			}
			errs = append(errs, a.err)
		case <-time.After(headStart):
		}
	}
	if others := slices.DeleteFunc(errs, func(err error) bool { return errors.Is(err, errNotConnected) }); len(others) > 0 {
		return nil, errors.Join(others...)
	}
	return nil, errNotConnected
}

// relaysOf leaves out a relay that lets another key in under the box's name, as one that has missed its enrolment may.
func (s *Set) relaysOf(box Box) []*master {
	relays := s.live()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.DeleteFunc(relays, func(m *master) bool {
		theirs := m.view.boxes[box.Name]
		return theirs.HasKey() && theirs.Key != box.Key
	})
}

var errNotConnected = errors.New("it is connected to no relay")

func (s *Set) dialThrough(ctx context.Context, m *master, box Box) (net.Conn, error) {
	relay, err := s.logIn(ctx, m, &m.lanes[box.Address.As4()[2]%laneCount])
	if err != nil {
		return nil, fmt.Errorf("the relay of %s: %w", m.host, err)
	}
	conn, err := relay.DialContext(ctx, "tcp", netip.AddrPortFrom(box.Address, sshdPort).String())
	if errors.Is(err, transport.ErrNoConnection) {
		return nil, errNotConnected
	} else if err != nil {
		return nil, fmt.Errorf("the relay of %s: %w", m.host, err)
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	banner := bufio.NewReader(conn)
	if _, err := banner.Peek(1); !stop() || err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("its sshd does not answer through the relay of %s", m.host)
	}
	return peeked{conn, banner}, nil
}

// peeked is a connection whose first bytes are in a buffer.
type peeked struct {
	net.Conn
	buffer *bufio.Reader
}

func (p peeked) Read(into []byte) (int, error) { return p.buffer.Read(into) }

// A lane is one login to a relay. Those who need it share the attempt.
type lane struct {
	mutex   sync.Mutex
	attempt *login
}

type login struct {
	done chan struct{}
	conn *transport.Conn
	err  error
}

func (s *Set) logIn(ctx context.Context, m *master, l *lane) (*transport.Conn, error) {
	l.mutex.Lock()
	if l.attempt == nil {
		l.attempt = &login{done: make(chan struct{})}
		go func(attempt *login) {
			defer close(attempt.done)
			if attempt.conn, attempt.err = s.ssh.Dial(s.ctx, s.targetOf(m)); attempt.err != nil {
				l.mutex.Lock()
				defer l.mutex.Unlock()
				l.attempt = nil
			}
		}(l.attempt)
	}
	attempt := l.attempt
	l.mutex.Unlock()
	select {
	case <-attempt.done:
		return attempt.conn, attempt.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// targetOf is the relay itself, by way of its master. It lets whoever has its own key dial the boxes, and only root can read that.
func (s *Set) targetOf(m *master) transport.Target {
	s.mutex.Lock()
	relay := m.view.identity
	s.mutex.Unlock()
	return transport.Target{User: "operator", Key: []byte(relay.Key), ConfigFile: os.DevNull, KnownHosts: os.DevNull, Reverse: &transport.ReverseTunnel{
		Name: "relay", Open: func(ctx context.Context) (net.Conn, ssh.PublicKey, error) {
			key, err := relay.Key.public()
			if err != nil {
				return nil, nil, err
			}
			conn, err := m.session.DialPort(ctx, net.JoinHostPort("127.0.0.1", strconv.Itoa(relay.Port)))
			return conn, key, err
		},
	}}
}
