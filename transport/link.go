package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

// link is one SSH connection. It wraps the byte stream so that keepAlive sees when data arrives.
type link struct {
	net.Conn
	name     string
	client   *ssh.Client
	ctx      context.Context // ends when the link is lost or closed
	fail     context.CancelCauseFunc
	received atomic.Bool
	sessions sessionLimiter
	pairLock chan struct{} // held while a pair of sessions is opened
	shells   shellPool
	usage    usage
	// roundTrip is the shortest time in which the host has answered.
	roundTrip shortest
}

func newLink(ctx context.Context, conn net.Conn, name string) *link {
	k := &link{
		Conn: conn, name: name, sessions: sessionLimiter{limit: maxSessions, freed: make(chan struct{})},
		pairLock: make(chan struct{}, 1),
	}
	k.ctx, k.fail = context.WithCancelCause(ctx)
	context.AfterFunc(k.ctx, func() {
		_ = conn.Close()
		k.shells.closeAll()
	})
	return k
}

// Read marks the link as lost before any channel can take the failure for an
// ordinary end of file.
func (k *link) Read(p []byte) (int, error) {
	n, err := k.Conn.Read(p)
	if n > 0 {
		k.received.Store(true)
	}
	if errors.Is(err, io.EOF) {
		k.fail(errors.New("the other end closed the connection"))
	} else if err != nil && !errors.Is(err, net.ErrClosed) && !errors.Is(err, io.ErrClosedPipe) {
		k.fail(err)
	}
	return n, err
}

func (k *link) cause() error { return context.Cause(k.ctx) }

// err is nil while the link is up.
func (k *link) err() error {
	cause := k.cause()
	if cause == nil || errors.Is(cause, errClosed) {
		return cause
	}
	return fmt.Errorf("%w to %s: %s", ErrLinkLost, k.name, cause.Error())
}

// lost closes the link after an error that shows it is broken, and returns ErrLinkLost.
func (k *link) lost(cause error) error {
	k.fail(cause)
	return k.err()
}

// bind returns a context that also ends with the link.
func (k *link) bind(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(k.ctx, func() { cancel(internalCause{k.err()}) })
	return ctx, func() { stop(); cancel(nil) }
}

// keepAlive pings a quiet link, and closes one that stays silent. Any byte counts as an answer, since on a slow link
// the real one queues behind an upload.
func (k *link) keepAlive(limits limits) {
	go func() { k.fail(errors.Join(errors.New("the connection ended"), k.client.Wait())) }()
	const checksPerPing = 5
	step := limits.ping / checksPerPing
	ticker := time.NewTicker(step)
	defer ticker.Stop()
	var quiet time.Duration
	for {
		select {
		case <-k.ctx.Done():
			return
		case <-ticker.C:
		}
		quiet += step
		if k.received.Swap(false) {
			quiet = 0
		}
		if quiet == step*checksPerPing {
			go func() { _, _, _ = k.client.SendRequest("keepalive@openssh.com", true, nil) }()
		}
		if quiet >= limits.silence {
			k.fail(fmt.Errorf("no answer for %s", limits.silence))
		}
	}
}

// shortest keeps the least of some durations. It is zero until there is one.
type shortest struct {
	mu    sync.Mutex
	least time.Duration
}

func (s *shortest) note(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.least = min(cmp.Or(s.least, d), d)
}

func (s *shortest) get() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.least
}
