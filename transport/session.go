package transport

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/yurtfleet/yurtfleet/internal/clock"
	"github.com/yurtfleet/yurtfleet/internal/hint"
)

// maxSessions is sshd's default for MaxSessions.
const maxSessions = 10

// A sessionLimiter counts a link's open sessions, so that new ones queue instead of being refused by sshd.
type sessionLimiter struct {
	mu           sync.Mutex
	limit, taken int
	freed        chan struct{} // closed and replaced when a slot is released
}

// acquire takes a slot, or returns a channel to wait on. held is how many the caller has already: it never waits for
// those.
func (s *sessionLimiter) acquire(held int) (wait <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.taken >= s.limit && s.taken > held {
		return s.freed
	}
	s.taken++
	return nil
}

// release frees a slot, and returns how many are still taken. If the host refused the session, the limit drops to that
// number.
func (s *sessionLimiter) release(refused bool) (taken int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken--
	if refused {
		s.limit = max(min(s.limit, s.taken), 1)
	}
	s.broadcast()
	return s.taken
}

// wake has those that wait for a slot look again.
func (s *sessionLimiter) wake() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.broadcast()
}

func (s *sessionLimiter) broadcast() {
	close(s.freed)
	s.freed = make(chan struct{})
}

// session is an SSH session. It holds a slot of its link's sessionLimiter.
type session struct {
	*ssh.Session
	link *link
	tty  *tty // a second session, if the command needs a terminal
	// terminate has release send the command SIGTERM.
	terminate bool
}

// release closes the session without waiting for a link that may be frozen.
func (s *session) release() {
	if s.tty != nil {
		s.tty.session.release()
	}
	go func() {
		if s.terminate {
			_ = s.Signal(ssh.SIGTERM)
		}
		_ = s.Close()
		s.link.sessions.release(false)
	}()
}

var errNoFreeSession = errors.New("all sessions are in use")

// newSession opens a session. If all slots are taken, it waits if block is set, and otherwise fails. It retries a
// refusal, because sshd frees a closed session only when its process is gone.
func (k *link) newSession(ctx context.Context, block bool) (*session, error) {
	return k.newExtraSession(ctx, block, 0)
}

// newExtraSession is newSession for a caller that already holds some slots.
func (k *link) newExtraSession(ctx context.Context, block bool, held int) (*session, error) {
	const (
		initialBackoff   = 10 * time.Millisecond
		refusalsIfFull   = 4
		refusalsIfBarred = 9
	)
	ctx, unbind := k.bind(ctx)
	defer unbind()
	for refusals := 0; ctx.Err() == nil; {
		if wait := k.sessions.acquire(held); wait != nil {
			if !k.shells.closeOne() && !block {
				return nil, errNoFreeSession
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
			return &session{Session: s, link: k}, nil
		}
		refusals++
		_, refused := errors.AsType[*ssh.OpenChannelError](err)
		others := k.sessions.release(refused && refusals >= refusalsIfFull) > held
		switch {
		case ctx.Err() != nil:
		case !refused:
			return nil, k.lost(err)
		case k.shells.closeOne():
		case !block:
			return nil, errNoFreeSession
		case refusals >= refusalsIfBarred && !others:
			return nil, hint.Add(fmt.Errorf("%s refuses to open a session: %w", k.name, err),
				"check MaxSessions in its sshd_config")
		case refusals < refusalsIfFull || !others:
			_ = clock.Sleep(ctx, initialBackoff<<(refusals-1)) // the loop ends with ctx
		}
	}
	return nil, contextError(ctx)
}
