package transport

import (
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/internal/shell"
	"github.com/yurtfleet/yurtfleet/test/sshd"
)

// closedPort is held by a client's socket, so that nobody comes to listen on it.
func closedPort(t *testing.T) *net.TCPAddr {
	conn, err := (&net.Dialer{}).DialContext(t.Context(), "tcp", listen(t, "tcp", "127.0.0.1:0").Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn.LocalAddr().(*net.TCPAddr)
}

func TestTargetsShareAJumpHost(t *testing.T) {
	t.Parallel()
	outer, inner, s := sshd.Start(t, sshd.Config("MaxStartups 2")), sshd.Start(t), sshd.Start(t)
	d, target := newDialer(t, Options{}), targetOf(s)
	target.Jump, target.ConfigFile = "outer,inner", tempFile(t, outer.SSHConfig("outer")+inner.SSHConfig("inner"))
	require.NoError(t, together(20, func(int) error { return logIn(t.Context(), d, target) }))
	requireLogged(t, outer, "Connection from", 1)
	requireLogged(t, inner, "Connection from", 1)
	requireLogged(t, s, "Connection from", 20)
}

func TestRefusalByAJumpHostIsRemembered(t *testing.T) {
	t.Parallel()
	jump, s := sshd.Start(t), sshd.Start(t)
	d, target := newDialer(t, Options{}), targetOf(s)
	target.Jump = jump.HostPort()
	for range 3 {
		err := logIn(t.Context(), d, target)
		require.ErrorContains(t, err, "jump host 127.0.0.1: login as")
		require.NotErrorIs(t, err, ErrUnreachable)
	}
	requireLogged(t, jump, "Connection from", 1)

	target.Key = []byte(read(t, jump.KeyFile))
	require.NoError(t, logIn(t.Context(), d, target), "another target's key gets its own try")
}

func TestUnreachable(t *testing.T) {
	t.Parallel()
	jump := sshd.Start(t)
	config := tempFile(t, jump.SSHConfig("jump")+" ConnectTimeout 60\nHost *\n ConnectTimeout 200ms\n")
	silent, closed := listen(t, "tcp", "127.0.0.1:0").Addr().(*net.TCPAddr), closedPort(t)
	d := newDialer(t, Options{})
	for _, target := range []Target{
		{Port: closed.Port}, {Port: silent.Port},
		{Port: closed.Port, Jump: "jump"}, {Port: silent.Port, Jump: "jump"},
		{Port: jump.Port, Jump: closed.String()}, {Port: jump.Port, Jump: silent.String()},
	} {
		target.Address, target.ConfigFile = "127.0.0.1", config
		_, err := d.Dial(t.Context(), target)
		require.ErrorIs(t, err, ErrUnreachable, "%+v", target)
		require.NotErrorIs(t, err, context.DeadlineExceeded)
	}

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := newDialer(t, Options{ConnectTimeout: time.Hour}).Dial(ctx, Target{Address: "127.0.0.1", Port: silent.Port})
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestLostLinkIsReportedAndDialedAgain(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"cut", "frozen", "jump cut", "jump frozen", "behind jump frozen"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := sshd.Start(t)
			target, relay := relayed(t, s)
			if strings.HasPrefix(name, "jump") {
				target.Port, target.Jump = s.Port, (&net.TCPAddr{IP: net.ParseIP(s.Addr), Port: relay.Port}).String()
			} else if strings.HasPrefix(name, "behind") {
				target.Jump = s.HostPort()
			}
			d := newDialer(t, Options{})
			d.limits.ping, d.limits.silence = 100*time.Millisecond, 2*time.Second
			conn, err := d.Dial(t.Context(), target)
			require.NoError(t, err)

			started, failed := filepath.Join(s.Home, "started"), make(chan error)
			go func() {
				_, err := conn.Run(t.Context(), Command{Script: "touch " + shell.Quote(started) + "; while echo; do sleep 0.1; done"})
				failed <- err
			}()
			eventually(t, exists(started))
			if strings.HasSuffix(name, "cut") {
				relay.Cut()
			} else {
				relay.Freeze()
			}
			require.ErrorIs(t, <-failed, ErrLinkLost)
			require.NoError(t, together(3, func(int) error { _, err := conn.Run(t.Context(), Command{}); return err }))
			require.Equal(t, 2, relay.Connections())
		})
	}
}

func TestKeepalivesHoldAQuietLink(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	d := newDialer(t, Options{})
	d.limits.ping, d.limits.silence = 100*time.Millisecond, 2*time.Second
	conn, err := d.Dial(t.Context(), targetOf(sshd.Start(t)))
	require.NoError(t, err)
	require.Equal(t, "up\n", stdout(t, conn, Command{Script: "sleep 3; echo up"}))

	require.NoError(t, conn.Close())
	_, err = conn.Run(t.Context(), Command{})
	require.ErrorIs(t, err, errClosed)
}

func TestDialContext(t *testing.T) {
	t.Parallel()
	target, relay := relayed(t, sshd.Start(t))
	conn, service := dial(t, target), listen(t, "tcp", "127.0.0.1:0")
	connect := func() (near, far net.Conn) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel() // the context bounds only the dial
		near, err := conn.DialContext(ctx, "tcp", service.Addr().String())
		require.NoError(t, err)
		far, err = service.Accept()
		require.NoError(t, err)
		t.Cleanup(func() { _, _ = near.Close(), far.Close() })
		return near, far
	}

	near, far := connect()
	go func() { _, _ = io.Copy(far, far); _ = far.Close() }()
	require.NoError(t, near.SetReadDeadline(time.Now()))
	_, err := near.Read(make([]byte, 1))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	require.NoError(t, near.SetDeadline(time.Time{}))
	_, err = io.WriteString(near, "ping")
	require.NoError(t, err)
	require.NoError(t, near.(interface{ CloseWrite() error }).CloseWrite())
	echo, err := io.ReadAll(near)
	require.NoError(t, err)
	require.Equal(t, "ping", string(echo))

	_, err = conn.DialContext(t.Context(), "tcp", closedPort(t).String())
	require.ErrorContains(t, err, "Connection refused")
	require.NotErrorIs(t, err, ErrUnreachable)

	near, _ = connect()
	relay.Cut()
	_, err = io.ReadAll(near)
	require.ErrorIs(t, err, ErrLinkLost)
}

func TestForwardingDenied(t *testing.T) {
	t.Parallel()
	s := sshd.Start(t, sshd.Config("AllowTcpForwarding no"))
	target := targetOf(s)
	_, err := dial(t, target).DialContext(t.Context(), "tcp", s.HostPort())
	require.ErrorIs(t, err, ErrForwardingDenied)

	target.Jump = s.HostPort()
	err = logIn(t.Context(), newDialer(t, Options{}), target)
	require.ErrorIs(t, err, ErrForwardingDenied)
	require.NotErrorIs(t, err, ErrUnreachable)
}
