package transport

import (
	"context"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/yurtfleet/yurtfleet/test/sshd"
)

func waitingDialer(t *testing.T, wait, gap time.Duration) *Dialer {
	d := newDialer(t, Options{Wait: wait})
	d.limits.waitInterval, d.limits.redial, d.limits.refusals = 10*time.Millisecond, time.Millisecond, [3]time.Duration{gap, gap, gap}
	return d
}

// doorman hangs up on the first connections, and lets the rest through to a server.
func doorman(t *testing.T, s *sshd.Server, turnAway int32) (Target, *atomic.Int32) {
	listener, target, count := listen(t, "tcp", "127.0.0.1:0"), targetOf(s), &atomic.Int32{}
	target.Port = listener.Addr().(*net.TCPAddr).Port
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if count.Add(1) <= turnAway {
				_ = client.Close()
			} else if server, err := (&net.Dialer{}).DialContext(t.Context(), "tcp", s.HostPort()); err == nil {
				go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
				go func() { _, _ = io.Copy(client, server); _ = client.Close() }()
			}
		}
	}()
	return target, count
}

func TestDroppedHandshakeIsTriedAgain(t *testing.T) {
	t.Parallel()
	s := sshd.Start(t)
	target, count := doorman(t, s, 4)
	require.NoError(t, logIn(t.Context(), waitingDialer(t, 0, 0), target))
	require.EqualValues(t, 5, count.Load())

	target, count = doorman(t, s, 100)
	require.ErrorIs(t, logIn(t.Context(), waitingDialer(t, 0, 0), target), ErrUnreachable)
	require.EqualValues(t, 5, count.Load())

	behind := targetOf(s)
	behind.Jump = (&net.TCPAddr{IP: net.ParseIP(s.Addr), Port: target.Port}).String()
	require.ErrorIs(t, logIn(t.Context(), waitingDialer(t, 0, 0), behind), ErrUnreachable)
	require.EqualValues(t, 10, count.Load(), "the retries of hops do not multiply")
}

func TestSilentHostIsTriedOnce(t *testing.T) {
	t.Parallel()
	silent := listen(t, "tcp", "127.0.0.1:0").(*net.TCPListener)
	d := newDialer(t, Options{ConnectTimeout: 200 * time.Millisecond})
	require.ErrorIs(t, logIn(t.Context(), d, Target{Address: "127.0.0.1", Port: silent.Addr().(*net.TCPAddr).Port}), ErrUnreachable)
	first, err := silent.Accept()
	require.NoError(t, err)
	require.NoError(t, first.Close())
	require.NoError(t, silent.SetDeadline(time.Now().Add(50*time.Millisecond)))
	_, err = silent.Accept()
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
}

func TestFailingProxyCommandIsTriedOnce(t *testing.T) {
	t.Parallel()
	log := tempFile(t, "")
	config := tempFile(t, `ProxyCommand sh -c 'echo %h >>`+log+`; echo no route >&2; exit 3'`)
	err := logIn(t.Context(), newDialer(t, Options{}), Target{Address: "till", ConfigFile: config})
	require.ErrorIs(t, err, ErrUnreachable)
	require.ErrorContains(t, err, `the ProxyCommand ended (exit status 3): "no route"`)
	require.Equal(t, "till\n", read(t, log))
}

func TestWaitForAnUnreachableHost(t *testing.T) {
	t.Parallel()
	target, _ := doorman(t, sshd.Start(t), 12)
	require.NoError(t, logIn(t.Context(), waitingDialer(t, time.Hour, time.Hour), target))

	target.Port = closedPort(t).Port
	err := logIn(t.Context(), waitingDialer(t, 50*time.Millisecond, 0), target)
	require.ErrorIs(t, err, ErrUnreachable)
	require.ErrorContains(t, err, "after waiting 50ms")

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, logIn(ctx, waitingDialer(t, time.Hour, 0), target), context.DeadlineExceeded)
}

func TestWaitForALogin(t *testing.T) {
	t.Parallel()
	for name, failure := range map[string]string{"key": "refused: tried", "forced command": "log in as ubuntu", "nologin": "still booting"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var opts []sshd.Option
			nologin := tempFile(t, "still booting")
			if name == "nologin" {
				opts = append(opts, sshd.Config("UsePAM yes"), sshd.WithAccount(sshd.Account{PAM: "account requisite pam_nologin.so file=" + nologin}))
			}
			s := sshd.Start(t, opts...)
			key := read(t, s.AuthorizedKeys)
			write(t, s.AuthorizedKeys, map[string]string{"forced command": `command="echo log in as ubuntu" ` + key, "nologin": key}[name])

			d := waitingDialer(t, 2*time.Second, time.Hour)
			d.limits.refusals[0] = 0
			err := logIn(t.Context(), d, targetOf(s))
			require.ErrorContains(t, err, failure)
			require.NotErrorIs(t, err, ErrUnreachable)
			tries := strings.Count(s.Log(), "Connection from")
			require.LessOrEqual(t, tries, 2, "the second gap is never over")

			d, done := waitingDialer(t, time.Hour, 100*time.Millisecond), make(chan error)
			go func() { done <- logIn(t.Context(), d, targetOf(s)) }()
			eventually(t, func() bool { return strings.Count(s.Log(), "Connection from") >= tries+2 })
			write(t, s.AuthorizedKeys, key)
			require.NoError(t, os.Remove(nologin))
			require.NoError(t, <-done)
		})
	}
}

func TestNoWaitForAChangedHostKey(t *testing.T) {
	t.Parallel()
	s := sshd.Start(t)
	target := targetOf(s)
	target.KnownHosts = tempFile(t, "* "+string(ssh.MarshalAuthorizedKey(publicOf(t, newKey(t)))))
	require.ErrorContains(t, logIn(t.Context(), waitingDialer(t, time.Hour, 0), target), "has changed")
	requireLogged(t, s, "Connection from", 1)
}
