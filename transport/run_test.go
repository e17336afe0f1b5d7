package transport

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/internal/shell"
	"github.com/yurtfleet/yurtfleet/test/sshd"
)

const (
	sudoFree     = "tester ALL=(ALL) NOPASSWD: ALL"
	sudoPassword = "tester ALL=(ALL) ALL"
)

// requireOwnBytes sends every byte through a script, its stdin and its output.
func requireOwnBytes(t *testing.T, conn *Conn, root bool) {
	t.Helper()
	var all []byte
	for b := range 256 {
		all = append(all, byte(b))
	}
	value := string(all[1:]) + "é !! '\\''\n\n"
	result, err := conn.Run(t.Context(), Command{Script: "printf %s " + shell.Quote(value) + " >&2\ncat; exit $((7 + $#))", Stdin: all, Root: root})
	require.NoError(t, err)
	require.Equal(t, Result{Stdout: all, Stderr: []byte(value), ExitCode: 7}, result)
}

func TestRun(t *testing.T) {
	t.Parallel()
	s := sshd.Start(t)
	conn := dial(t, targetOf(s))
	requireOwnBytes(t, conn, false)
	requireLogged(t, s, "Starting session", 1)

	long := strings.Repeat(": it\\'s a filler of some length\n", 5000) // more than an argument may hold
	require.Equal(t, "end\n", stdout(t, conn, Command{Script: long + "echo end", Stdin: make([]byte, 8<<20)}))
	require.Equal(t, "a\nb\n", stdout(t, conn, Command{Script: "set -eux; trap 'echo b' EXIT; echo a"}))
	require.Equal(t, "a\n", stdout(t, conn, Command{Script: "echo a; (sleep 1; while echo; do sleep 1; done) &"}), "a daemon does not hold us")
	for script, code := range map[string]int{"": 0, "exit 255": 255, "if": 2, "exec false": 1, "kill -9 $$": 137} {
		result, err := conn.Run(t.Context(), Command{Script: script})
		require.NoError(t, err)
		require.Equal(t, code, result.ExitCode, script)
	}
	_, err := conn.Run(t.Context(), Command{Script: "\x00"})
	require.ErrorContains(t, err, "NUL")

	result, err := conn.Run(t.Context(), Command{Script: "head -c 40000000 /dev/zero; echo end"})
	require.NoError(t, err)
	require.True(t, result.Truncated)
	require.Equal(t, maxOutput-4, bytes.Index(result.Stdout, []byte("end\n")))
	requireLogged(t, s, "Connection from", 1)
}

func TestCaptureFindsMarkersAcrossWrites(t *testing.T) {
	t.Parallel()
	const stream = "noise MAMARKout MARMARK42\nlate\n"
	for size := 1; size <= len(stream); size++ {
		var output bytes.Buffer
		c := capture{marker: []byte("MARK"), output: &output}
		for i := 0; i < len(stream); i += size {
			require.NoError(t, c.write([]byte(stream[i:min(i+size, len(stream))])))
		}
		status, err := c.status()
		require.NoError(t, err)
		require.Equal(t, []any{"noise MA", "out MAR", 42}, []any{string(c.preamble), output.String(), status})
	}
}

func TestLoginNoise(t *testing.T) {
	t.Parallel()
	noisy := `ForceCommand printf motd; printf locale >&2; sh -c "$SSH_ORIGINAL_COMMAND"; echo bye; echo bye >&2`
	requireOwnBytes(t, dial(t, targetOf(sshd.Start(t, sshd.Config(noisy, "Banner "+tempFile(t, "keep out\n"))))), false)

	_, err := dial(t, targetOf(sshd.Start(t, sshd.Config("ForceCommand echo log in as ubuntu")))).Run(t.Context(), Command{})
	require.ErrorContains(t, err, `did not start sh: "log in as ubuntu"`)

	conn := dial(t, targetOf(sshd.Start(t, sshd.Config("ForceCommand while echo; do sleep 0.1; done"))))
	conn.limits.stall = 200 * time.Millisecond
	_, err = conn.Run(t.Context(), Command{})
	require.ErrorContains(t, err, "did not start within")
}

func TestLoginShells(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"bash", "zsh", "fish", "tcsh"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			conn := dial(t, targetOf(sshd.Start(t, sshd.WithAccount(sshd.Account{Shell: name, Sudoers: sudoFree}))))
			requireOwnBytes(t, conn, false)
			requireOwnBytes(t, conn, true)
		})
	}
}

func TestRunsQueueForSessions(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	for _, limit := range []string{"1", "10"} {
		s := sshd.Start(t, sshd.Config("MaxSessions "+limit))
		conn := dial(t, targetOf(s))
		got, want := make([]string, 30), make([]string, 30)
		require.NoError(t, together(len(got), func(i int) error {
			want[i] = fmt.Sprint(i)
			result, err := conn.Run(t.Context(), Command{Script: "cat", Stdin: []byte(want[i])})
			got[i] = string(result.Stdout)
			return err
		}))
		require.Equal(t, want, got)
		requireLogged(t, s, "Connection from", 1)
	}
	_, err := dial(t, targetOf(sshd.Start(t, sshd.Config("MaxSessions 0")))).Run(t.Context(), Command{})
	require.ErrorContains(t, err, "MaxSessions")
}

func TestCancelReturnsOnAFrozenLink(t *testing.T) {
	t.Parallel()
	s := sshd.Start(t)
	target, relay := relayed(t, s)
	d := newDialer(t, Options{})
	d.limits.silence = time.Hour
	conn, err := d.Dial(t.Context(), target)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	started, failed := filepath.Join(s.Home, "started"), make(chan error)
	go func() {
		_, err := conn.Run(ctx, Command{Script: "touch " + shell.Quote(started) + "; while echo; do sleep 0.1; done"})
		failed <- err
	}()
	eventually(t, exists(started))
	relay.Freeze()
	cancel()
	require.ErrorIs(t, <-failed, context.Canceled)
}
