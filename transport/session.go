package transport

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
)

// maxSessions is sshd's default for MaxSessions.
const maxSessions = 10

// seats makes sessions queue rather than be refused.
type seats struct {
	mu           sync.Mutex
	limit, taken int
	freed        chan struct{} // closed and replaced when a seat is given back
}

// take takes a seat, or else returns a channel to wait on. Nobody waits for the seats that they hold.
func (s *seats) take(held int) (wait <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.taken >= s.limit && s.taken > held {
		return s.freed
	}
	s.taken++
	return nil
}

// give returns a seat, and reports how many are still taken. A refusal shows
// that the host has no more seats than those.
func (s *seats) give(refused bool) (taken int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken--
	if refused {
		s.limit = max(min(s.limit, s.taken), 1)
	}
	close(s.freed)
	s.freed = make(chan struct{})
	return s.taken
}

// session is a channel for one command, and the seat that it holds.
type session struct {
	*ssh.Session
	link *link
	tty  *tty // a second session, if the command needs a terminal
}

// release closes the session without waiting for a link that may be frozen.
func (s *session) release() {
	if s.tty != nil {
		s.tty.session.release()
	}
	go func() {
		_ = s.Close()
		s.link.seats.give(false)
		s.link.usage.end()
	}()
}

var errNoSeat = errors.New("all sessions are in use")

// newSession waits for a seat if the caller is patient. sshd frees a closed
// session only when its process is gone, so one refusal proves nothing.
func (k *link) newSession(ctx context.Context, patient bool) (*session, error) {
	return k.newSessionBeside(ctx, patient, 0)
}

// newSessionBeside is newSession for a caller who holds seats already.
func (k *link) newSessionBeside(ctx context.Context, patient bool, held int) (*session, error) {
	const (
		firstPause  = 10 * time.Millisecond
		meansFull   = 4 // refusals
		meansBarred = 9
	)
	ctx, unbind := k.bind(ctx)
	defer unbind()
	k.usage.begin()
	defer k.usage.end()
	for refusals := 0; ctx.Err() == nil; {
		if wait := k.seats.take(held); wait != nil {
			if !patient {
				return nil, errNoSeat
			}
			select {
			case <-wait:
				refusals = 0
			case <-ctx.Done():
			}
			continue
		}
		s, err := await(ctx, k.client.NewSession, func(s *ssh.Session) { _ = s.Close() })
		if err == nil {
			k.usage.begin() // until its release
			return &session{Session: s, link: k}, nil
		}
		refusals++
		_, refused := errors.AsType[*ssh.OpenChannelError](err)
		others := k.seats.give(refused && refusals >= meansFull) > held
		switch {
		case ctx.Err() != nil:
		case !refused:
			return nil, k.lost(err)
		case !patient:
			return nil, errNoSeat
		case refusals >= meansBarred && !others:
			return nil, fmt.Errorf("%s refuses to open a session: %w\nhint: check MaxSessions in its sshd_config", k.name, err)
		case refusals < meansFull || !others:
			select {
			case <-time.After(firstPause << (refusals - 1)):
			case <-ctx.Done():
			}
		}
	}
	return nil, ended(ctx)
}
