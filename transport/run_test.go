package transport

import (
	"bytes"
	"context"
	"fmt"
	"os"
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
		c := capture{marker: []byte("MARK")}
		for i := 0; i < len(stream); i += size {
			c.write([]byte(stream[i:min(i+size, len(stream))]))
		}
		status, err := c.status()
		require.NoError(t, err)
		require.Equal(t, []any{"noise MA", "out MAR", 42}, []any{string(c.noise), string(c.output), status})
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

func TestSudo(t *testing.T) {
	t.Parallel()
	const hardened = "Defaults secure_path=/usr/bin:/bin, umask=077, env_keep+=https_proxy\n"
	for name, c := range map[string]struct{ sudoers, password, failure string }{
		"no password":       {sudoers: sudoFree},
		"needless password": {sudoers: sudoFree, password: "needless"},
		"right password":    {sudoers: sudoPassword, password: sshd.Password},
		"wrong password":    {sudoPassword, "wrong", "rejected the password"},
		"wrong, one try":    {"Defaults passwd_tries=1\n" + sudoPassword, "wrong", "rejected the password"},
		"missing password":  {sudoPassword, "", "hint: set the sudo password"},
		"not a sudoer":      {"root ALL=(ALL) ALL", sshd.Password, "not in the sudoers"},
		"other commands":    {"tester ALL=(ALL) /bin/true", sshd.Password, "hint: log in as root"},
		"requiretty":        {"Defaults requiretty\n" + sudoFree, "", "requiretty"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := sshd.Start(t, sshd.WithAccount(sshd.Account{Sudoers: hardened + c.sudoers}), sshd.Config("SetEnv https_proxy=http://proxy.invalid"))
			target := targetOf(s)
			target.SudoPassword = c.password
			conn := dial(t, target)
			if c.failure != "" {
				for range 3 {
					_, err := conn.Run(t.Context(), Command{Root: true})
					require.ErrorContains(t, err, c.failure)
					require.ErrorContains(t, err, "cannot become root")
				}
				requireLogged(t, s, "Starting session", 1)
				return
			}
			requireOwnBytes(t, conn, true)
			const show = `echo "$(id -u) $(umask) $LC_ALL ${https_proxy-none} $PATH"`
			require.Equal(t, "0 0022 C none /usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin\n", stdout(t, conn, Command{Script: show, Root: true}))
			require.Contains(t, stdout(t, conn, Command{Script: show}), "proxy.invalid")
			if c.password != "" {
				const ancestors = `p=$$; while [ "$p" != "$top" ]; do cat /proc/$p/cmdline /proc/$p/environ; p=$(awk '/^PPid/ {print $2}' /proc/$p/status); done`
				seen := stdout(t, conn, Command{Script: fmt.Sprintf("top=%d; ", os.Getpid()) + ancestors, Root: true})
				require.True(t, strings.Contains(seen, "sudo\x00") && !strings.Contains(seen, c.password))
			}
		})
	}
}

func TestRootNeedsNoSudo(t *testing.T) {
	t.Parallel()
	target := targetOf(sshd.Start(t, sshd.WithAccount(sshd.Account{}))) // sudoers allows nobody
	target.User, target.SudoPassword = "root", "needless"
	requireOwnBytes(t, dial(t, target), true)
}
