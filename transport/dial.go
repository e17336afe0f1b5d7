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

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

// A redialer keeps one link to a host, and dials again when it is lost. Concurrent callers share one attempt.
type redialer struct {
	dialer *Dialer
	ctx    context.Context
	cancel context.CancelCauseFunc

	mu      sync.Mutex
	latest  *attempt
	refused map[string]refusal // by private key, as each target of a jump host brings its own
}

type attempt struct {
	key     string
	done    chan struct{}
	link    *link
	err     error
	endedAt time.Time
}

// A refusal is the last login that a host refused, and how many it has refused so far.
type refusal struct {
	*attempt
	count int
}

func (d *Dialer) newRedialer() *redialer {
	ctx, cancel := context.WithCancelCause(d.ctx)
	return &redialer{dialer: d, ctx: ctx, cancel: cancel, refused: map[string]refusal{}}
}

func (l *redialer) connect(ctx context.Context, e *endpoint) (*link, error) {
	key := e.credentials.keyFile + "\x00" + string(e.credentials.key)
	for ctx.Err() == nil {
		if l.ctx.Err() != nil {
			return nil, errClosed
		}
		a := l.current(e, key)
		select {
		case <-a.done:
			if a.err == nil || a.key == key || isConnectFailure(a.err) {
				return a.link, a.err
			}
		case <-ctx.Done():
		}
	}
	return nil, contextError(ctx)
}

// current returns the attempt to wait for, and starts one if needed. A refused login is returned again for a while,
// longer each time, because sshd and fail2ban ban a source that keeps failing.
func (l *redialer) current(e *endpoint, key string) *attempt {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a := l.latest; a != nil && (a.endedAt.IsZero() || (a.err == nil && a.link.ctx.Err() == nil)) {
		return a
	}
	gaps := l.dialer.limits.refusals
	if r, ok := l.refused[key]; ok && time.Since(r.endedAt) < gaps[min(r.count, len(gaps))-1] {
		return r.attempt
	}
	a := &attempt{key: key, done: make(chan struct{})}
	l.latest = a
	go func() {
		link, err := l.dialer.dialRetryingDrops(l.ctx, e)
		l.mu.Lock()
		defer l.mu.Unlock()
		a.link, a.err, a.endedAt = link, err, time.Now()
		if err != nil && !isConnectFailure(err) {
			l.refused[key] = refusal{a, l.refused[key].count + 1}
		}
		close(a.done)
	}()
	return a
}

// refuse closes the latest link, and records err as a refused login.
func (l *redialer) refuse(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latest.link.fail(err)
	a := &attempt{key: l.latest.key, done: l.latest.done, err: err, endedAt: time.Now()}
	l.refused[a.key] = refusal{a, l.refused[a.key].count + 1}
}

// open opens a channel. A link may have died unnoticed while it was idle; as
// nothing has happened yet, it is safe to try once more on a new one.
func open[T any](ctx context.Context, l *redialer, e *endpoint, channel func(*link) (T, error)) (value T, err error) {
	for range 2 {
		var k *link
		if k, err = l.connect(ctx, e); err != nil {
			break
		}
		value, err = channel(k)
		if !errors.Is(err, ErrLinkLost) {
			break
		}
	}
	return value, err
}

// isConnectFailure reports whether a dial failed before the host could turn it down, so that trying again is harmless.
func isConnectFailure(err error) bool {
	return errors.Is(err, ErrUnreachable) || errors.Is(err, ErrWorkstation)
}

// dial makes a link that lasts until ctx ends.
func (d *Dialer) dial(ctx context.Context, e *endpoint) (*link, error) {
	if e.reverse != nil {
		return d.dialReverse(ctx, e)
	}
	return d.logIn(ctx, e, func() (net.Conn, error) { return d.reach(ctx, e) })
}

// logIn makes a link of the stream that reach returns.
func (d *Dialer) logIn(ctx context.Context, e *endpoint, reach func() (net.Conn, error)) (*link, error) {
	given, err := d.givenKeys(e.credentials)
	if err != nil {
		return nil, err
	}
	v, err := d.newVerifier(e)
	if err != nil {
		return nil, err
	}
	conn, err := reach()
	if err != nil {
		return nil, err
	}
	k := newLink(ctx, conn, e.address())
	auth := &login{credentials: e.credentials, dialer: d, who: e.chainName(), given: given}
	if k.client, err = d.handshake(k, e, v, auth); err != nil {
		k.fail(err)
		return nil, err
	}
	go k.keepAlive(d.limits)
	return k, nil
}

// chainName names the host with its jump hosts, since several hosts may have the same address.
func (e *endpoint) chainName() string {
	if e.via == nil {
		return e.String()
	}
	return e.String() + " via " + e.Jump
}

// unreachable wraps cause as ErrUnreachable, or as ErrWorkstation if it is known to be local.
func (e *endpoint) unreachable(cause error) error {
	if local, ok := errors.AsType[localError](cause); ok {
		return workstationError(e.address(), local)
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
			return nil, workstationError(e.address(), localError{err, cmp.Or(resourceLimitHint(err), proxyHint)})
		}
		return conn, err
	}
	if e.via == nil {
		conn, err := (&net.Dialer{Timeout: e.timeout}).DialContext(ctx, e.network, e.address())
		switch {
		case err != nil && ctx.Err() != nil:
			return nil, contextError(ctx)
		case err != nil:
			return nil, e.unreachable(classifyDialError(ctx, err))
		}
		return conn, nil
	}
	// Targets share a jump host's connection only if they trust the same host keys.
	name := fmt.Sprint(e.Jump, e.via.trust)
	jump, _ := d.jumps.get(name, func() (*redialer, error) { return d.newRedialer(), nil })
	conn, err := open(ctx, jump, e.via, func(k *link) (net.Conn, error) { return k.forward(ctx, e.address(), e.timeout) })
	if errors.Is(err, ErrNoConnection) || errors.Is(err, ErrLinkLost) {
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

var errHandshakeTimeout = errors.New("timed out waiting for its sshd")

func (d *Dialer) handshake(k *link, e *endpoint, v *verifier, l *login) (*ssh.Client, error) {
	ctx, cancel := context.WithCancel(k.ctx)
	defer cancel()
	clock := time.AfterFunc(e.timeout, func() { k.fail(errHandshakeTimeout) })
	defer clock.Stop()
	l.pause = func() func() {
		clock.Stop()
		return func() { clock.Reset(d.limits.login) }
	}
	var hostKeyErr error
	var mu sync.Mutex // the key is checked on a goroutine of x/crypto/ssh
	conn, channels, requests, err := ssh.NewClientConn(k, e.address(), &ssh.ClientConfig{
		Config: ssh.Config{
			Ciphers: e.algorithms.Ciphers, MACs: e.algorithms.MACs, KeyExchanges: e.algorithms.KeyExchanges,
		},
		User:              e.User,
		HostKeyAlgorithms: v.order(e.algorithms.HostKeys),
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			mu.Lock()
			defer mu.Unlock()
			hostKeyErr = v.verify(key)
			return hostKeyErr
		},
		BannerCallback: l.onBanner,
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
	hungUp := (l.banner != "" || len(l.tried) >= usualAuthTries) && !errors.Is(k.cause(), errHandshakeTimeout)
	disconnected := hungUp || (len(l.tried) > 0 && strings.Contains(err.Error(), "ssh: disconnect"))
	switch broken := k.err(); {
	case hostKeyErr != nil:
		return nil, hostKeyErr
	case noAlgorithm:
		return nil, hint.Add(fmt.Errorf("%s: %w", e.address(), err), "allow one of the host's algorithms in ssh_config")
	case errors.Is(broken, errClosed):
		return nil, broken
	case disconnected || (broken == nil && errors.Is(err, errNoCredentialLeft)):
		return nil, l.refused(ctx, err)
	case broken != nil:
		err = k.cause()
	}
	// A ProxyCommand that ends before the host has sent anything may have timed out, so it is not retried as a drop.
	if errors.Is(err, errHandshakeTimeout) || !l.safeToRetry() || (e.proxy != "" && !k.received.Load()) {
		return nil, e.unreachable(err)
	}
	return nil, droppedError{e.unreachable(err)}
}
