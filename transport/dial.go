package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
)

// line keeps one link to a host, and replaces it when it is lost. Callers that
// come at the same time share one attempt.
type line struct {
	dialer *Dialer
	ctx    context.Context
	cancel context.CancelCauseFunc

	mu      sync.Mutex
	latest  *attempt
	refused map[string]refusal // by key: the targets of a jump host bring their own
}

type attempt struct {
	key   string
	done  chan struct{}
	link  *link
	err   error
	ended time.Time
}

// refusal is the last of count attempts that a host has turned down.
type refusal struct {
	*attempt
	count int
}

func (d *Dialer) newLine() *line {
	ctx, cancel := context.WithCancelCause(d.ctx)
	return &line{dialer: d, ctx: ctx, cancel: cancel, refused: map[string]refusal{}}
}

func (l *line) connect(ctx context.Context, e *endpoint) (*link, error) {
	key := e.credentials.keyFile + "\x00" + string(e.credentials.key)
	for ctx.Err() == nil {
		if l.ctx.Err() != nil {
			return nil, errClosed
		}
		a := l.current(e, key)
		select {
		case <-a.done:
			if a.err == nil || a.key == key || madeNoContact(a.err) {
				return a.link, a.err
			}
		case <-ctx.Done():
		}
	}
	return nil, ended(ctx)
}

// current returns the attempt to wait for, and starts one if need be. A refusal
// stands, longer each time, because sshd and fail2ban ban a source that keeps failing.
func (l *line) current(e *endpoint, key string) *attempt {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a := l.latest; a != nil && (a.ended.IsZero() || (a.err == nil && a.link.ctx.Err() == nil)) {
		return a
	}
	gaps := l.dialer.limits.refusals
	if r, ok := l.refused[key]; ok && time.Since(r.ended) < gaps[min(r.count, len(gaps))-1] {
		return r.attempt
	}
	a := &attempt{key: key, done: make(chan struct{})}
	l.latest = a
	go func() {
		link, err := l.dialer.dialThroughDrops(l.ctx, e)
		l.mu.Lock()
		defer l.mu.Unlock()
		a.link, a.err, a.ended = link, err, time.Now()
		if err != nil && !madeNoContact(err) {
			l.refused[key] = refusal{a, l.refused[key].count + 1}
		}
		close(a.done)
	}()
	return a
}

// refuse gives up the link that was just used, as if its login had been turned down.
func (l *line) refuse(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latest.link.fail(err)
	a := &attempt{key: l.latest.key, done: l.latest.done, err: err, ended: time.Now()}
	l.refused[a.key] = refusal{a, l.refused[a.key].count + 1}
}

// open opens a channel. A link may have died unnoticed while it was idle; as
// nothing has happened yet, it is safe to try once more on a new one.
func open[T any](ctx context.Context, l *line, e *endpoint, channel func(*link) (T, error)) (value T, err error) {
	for range 2 {
		var k *link
		if k, err = l.connect(ctx, e); err != nil {
			break
		}
		if value, err = channel(k); !errors.Is(err, ErrLinkLost) {
			break
		}
	}
	return value, err
}

// madeNoContact reports whether a dial failed before the host could turn it down, so that trying again is harmless.
func madeNoContact(err error) bool {
	return errors.Is(err, ErrUnreachable) || errors.Is(err, ErrWorkstation)
}

// dial makes a link that lasts until ctx ends.
func (d *Dialer) dial(ctx context.Context, e *endpoint) (*link, error) {
	given, err := d.givenKeys(e.credentials)
	if err != nil {
		return nil, err
	}
	v, err := d.newVerifier(e)
	if err != nil {
		return nil, err
	}
	conn, err := d.reach(ctx, e)
	if err != nil {
		return nil, err
	}
	k := newLink(ctx, conn, e.address())
	if k.client, err = d.handshake(k, e, v, &login{credentials: e.credentials, dialer: d, who: e.chainName(), given: given}); err != nil {
		k.fail(err)
		return nil, err
	}
	go k.keepAlive(d.limits)
	return k, nil
}

// chainName tells the user which of several hosts with one address is meant.
func (e *endpoint) chainName() string {
	if e.via == nil {
		return e.String()
	}
	return e.String() + " via " + e.Jump
}

// unreachable blames the host, unless the cause is known to lie on this machine.
func (e *endpoint) unreachable(cause error) error {
	if local, ok := errors.AsType[localError](cause); ok {
		return blameWorkstation(e.address(), local)
	}
	return fmt.Errorf("%s is %w: %s", e.address(), ErrUnreachable, cause.Error())
}

// errJump marks the hop of a chain that failed, so that later ones are not blamed.
var errJump = errors.New("jump host")

// reach returns a byte stream to the host's sshd.
func (d *Dialer) reach(ctx context.Context, e *endpoint) (net.Conn, error) {
	if e.proxy != "" {
		conn, err := startProxy(ctx, e.proxy)
		if err != nil && ctx.Err() == nil {
			return nil, blameWorkstation(e.address(), localError{err, cmp.Or(shortageHint(err), proxyHint)})
		}
		return conn, err
	}
	if e.via == nil {
		conn, err := (&net.Dialer{Timeout: e.timeout}).DialContext(ctx, e.network, e.address())
		switch {
		case err != nil && ctx.Err() != nil:
			return nil, ended(ctx)
		case err != nil:
			return nil, e.unreachable(classifyDialError(ctx, err))
		}
		return conn, nil
	}
	// Targets that trust different keys must not vouch for each other's jump host.
	name := fmt.Sprint(e.Jump, e.via.trust)
	jump, _ := d.jumps.get(name, func() (*line, error) { return d.newLine(), nil })
	conn, err := open(ctx, jump, e.via, func(k *link) (net.Conn, error) { return k.forward(ctx, e.address(), e.timeout) })
	if errors.Is(err, errNoConnection) || errors.Is(err, ErrLinkLost) {
		return nil, e.unreachable(err)
	}
	if dropped, ok := errors.AsType[droppedError](err); ok && !errors.Is(err, errJump) {
		err = dropped.error // the jump host has had its retries
	}
	if err != nil && !errors.Is(err, errJump) {
		err = fmt.Errorf("%w %s: %w", errJump, e.via.Host, err)
	}
	return conn, err
}

var errSilent = errors.New("timed out waiting for its sshd")

func (d *Dialer) handshake(k *link, e *endpoint, v *verifier, l *login) (*ssh.Client, error) {
	ctx, cancel := context.WithCancel(k.ctx)
	defer cancel()
	clock := time.AfterFunc(e.timeout, func() { k.fail(errSilent) })
	defer clock.Stop()
	l.pause = func() func() {
		clock.Stop()
		return func() { clock.Reset(d.limits.login) }
	}
	var hostKeyErr error
	var mu sync.Mutex // the key is checked on a goroutine of x/crypto/ssh
	conn, channels, requests, err := ssh.NewClientConn(k, e.address(), &ssh.ClientConfig{
		Config:            ssh.Config{Ciphers: e.algorithms.Ciphers, MACs: e.algorithms.MACs, KeyExchanges: e.algorithms.KeyExchanges},
		User:              e.User,
		HostKeyAlgorithms: v.order(e.algorithms.HostKeys),
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			mu.Lock()
			defer mu.Unlock()
			hostKeyErr = v.verify(key)
			return hostKeyErr
		},
		BannerCallback: l.hear,
		AuthCallback: func(state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
			clock.Reset(d.limits.login)
			return l.next(ctx, state)
		},
	})
	if err == nil {
		return ssh.NewClient(conn, channels, requests), nil
	}
	mu.Lock()
	defer mu.Unlock()
	_, noAlgorithm := errors.AsType[*ssh.AlgorithmNegotiationError](err)
	// The type of this error is not exported. sshd sends it after too many keys,
	// where dropbear just hangs up, as sshd does once PAM has said why.
	hungUp := (l.told != "" || len(l.tried) >= usualAuthTries) && !errors.Is(k.cause(), errSilent)
	dismissed := hungUp || (len(l.tried) > 0 && strings.Contains(err.Error(), "ssh: disconnect"))
	switch broken := k.err(); {
	case hostKeyErr != nil:
		return nil, hostKeyErr
	case noAlgorithm:
		return nil, fmt.Errorf("%s: %w\nhint: allow one of the host's algorithms in ssh_config", e.address(), err)
	case errors.Is(broken, errClosed):
		return nil, broken
	case dismissed || (broken == nil && errors.Is(err, errNothingLeft)):
		return nil, l.refused(ctx, err)
	case broken != nil:
		err = k.cause()
	}
	// A ProxyCommand that ends before the host has spoken may well have timed out.
	if errors.Is(err, errSilent) || !l.repeatable() || (e.proxy != "" && !k.heard.Load()) {
		return nil, e.unreachable(err)
	}
	return nil, droppedError{e.unreachable(err)}
}
