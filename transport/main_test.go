package transport

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/yurtfleet/yurtfleet/test/sshd"
)

func TestMain(m *testing.M) {
	_ = os.Unsetenv("SSH_AUTH_SOCK")
	goleak.VerifyTestMain(m)
}

// newDialer returns a Dialer with an empty home and no system config.
func newDialer(t *testing.T, opts Options) *Dialer {
	d := NewDialer(opts)
	d.local.home, d.local.systemDir = t.TempDir(), t.TempDir()
	t.Cleanup(func() { require.NoError(t, d.Close()) })
	return d
}

func targetOf(s *sshd.Server) Target {
	return Target{Address: s.Addr, Port: s.Port, User: s.User, KeyFile: s.KeyFile}
}

func relayed(t *testing.T, s *sshd.Server) (Target, *sshd.Relay) {
	relay, target := s.Relay(t), targetOf(s)
	target.Port = relay.Port
	return target, relay
}

func dial(t *testing.T, target Target) *Conn {
	t.Helper()
	conn, err := newDialer(t, Options{}).Dial(t.Context(), target)
	require.NoError(t, err)
	return conn
}

// logIn dials and runs a command.
func logIn(ctx context.Context, d *Dialer, target Target) error {
	conn, err := d.Dial(ctx, target)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.Run(ctx, Command{Script: "true"})
	return err
}

func stdout(t *testing.T, conn *Conn, cmd Command) string {
	t.Helper()
	result, err := conn.Run(t.Context(), cmd)
	require.NoError(t, err)
	require.Zero(t, result.ExitCode, "%s", result.Stderr)
	return string(result.Stdout)
}

func together(n int, do func(i int) error) error {
	var group errgroup.Group
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func tempFile(t *testing.T, content string) string {
	return write(t, filepath.Join(t.TempDir(), "file"), content)
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func listen(t *testing.T, network, address string) net.Listener {
	listener, err := (&net.ListenConfig{}).Listen(t.Context(), network, address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, 30*time.Second, 10*time.Millisecond)
}

func exists(path string) func() bool {
	return func() bool { _, err := os.Stat(path); return err == nil }
}

// requireLogged waits for a line of sshd's log, and checks how often it came.
func requireLogged(t *testing.T, s *sshd.Server, text string, times int) {
	t.Helper()
	eventually(t, func() bool { return strings.Count(s.Log(), text) >= times })
	require.Equal(t, times, strings.Count(s.Log(), text), s.Log())
}
