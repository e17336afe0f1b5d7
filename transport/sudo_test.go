package transport

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/internal/shell"
	"github.com/yurtfleet/yurtfleet/test/sshd"
)

const (
	requireTTY   = "Defaults requiretty\n"
	doasFree     = "permit nopass tester"
	doasPassword = "permit tester"
)

func dialAccount(t *testing.T, account sshd.Account, password string, opts ...sshd.Option) (*Conn, *sshd.Server) {
	s := sshd.Start(t, append(opts, sshd.WithAccount(account))...)
	target := targetOf(s)
	target.SudoPassword = password
	return dial(t, target), s
}

func TestBecomingRoot(t *testing.T) {
	t.Parallel()
	const hardened = "Defaults secure_path=/usr/bin:/bin, umask=077, env_keep+=https_proxy, env_keep+=Socks_Proxy\n"
	for name, c := range map[string]struct {
		sudoers, doas, password string
		dropbear                bool
	}{
		"no password":             {sudoers: sudoFree},
		"needless password":       {sudoers: sudoFree, password: "needless"},
		"right password":          {sudoers: sudoPassword, password: sshd.Password},
		"lecture, no timestamp":   {sudoers: "Defaults lecture=always, timestamp_timeout=0\n" + sudoPassword, password: sshd.Password},
		"use_pty":                 {sudoers: "Defaults use_pty\n" + sudoPassword, password: sshd.Password},
		"requiretty":              {sudoers: requireTTY + sudoFree},
		"requiretty, password":    {sudoers: requireTTY + sudoPassword, password: sshd.Password},
		"requiretty, use_pty":     {sudoers: requireTTY + "Defaults use_pty\n" + sudoPassword, password: sshd.Password},
		"requiretty, dropbear":    {sudoers: requireTTY + sudoFree, dropbear: true},
		"doas":                    {doas: doasFree},
		"doas, sudo wants more":   {sudoers: sudoPassword, doas: doasFree},
		"doas, password":          {doas: doasPassword, password: sshd.Password},
		"doas, dropbear":          {doas: doasPassword, password: sshd.Password, dropbear: true},
		"doas, needless password": {doas: doasFree, password: sshd.Password},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := sshd.Config("SetEnv https_proxy=http://proxy.invalid Socks_Proxy=socks.invalid")
			if c.dropbear {
				server = sshd.Dropbear()
			}
			conn, _ := dialAccount(t, sshd.Account{Sudoers: hardened + c.sudoers, Doas: c.doas}, c.password, server)
			requireOwnBytes(t, conn, true)
			const show = `echo "$(id -u) $(umask) $LC_ALL ${https_proxy-${Socks_Proxy-none}} $PATH"`
			require.Equal(t, "0 0022 C none /usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin\n", stdout(t, conn, Command{Script: show, Root: true}))
			require.Equal(t, !c.dropbear, strings.Contains(stdout(t, conn, Command{Script: show}), "proxy.invalid"))

			much := strings.Repeat("\r\n\x03\x04\x00\xff", 500_000)
			echo := stdout(t, conn, Command{Script: "cat", Stdin: []byte(much), Root: true})
			require.Equal(t, sha256.Sum256([]byte(much)), sha256.Sum256([]byte(echo)))
			result, err := conn.RunDetached(t.Context(), Command{Script: "cat; id -u >&2; exit 3", Stdin: []byte("in\r\n"), Root: true})
			require.NoError(t, err)
			require.Equal(t, Result{Stdout: []byte("in\r\n"), Stderr: []byte("0\n"), ExitCode: 3}, result)

			if c.password != "" {
				const ancestors = `p=$$; while [ "$p" != "$top" ]; do cat /proc/$p/cmdline /proc/$p/environ; p=$(awk '/^PPid/ {print $2}' /proc/$p/status); done`
				seen := stdout(t, conn, Command{Script: fmt.Sprintf("top=%d; ", os.Getpid()) + ancestors, Root: true})
				require.Regexp(t, "sudo\x00|DOAS_USER", seen)
				require.NotContains(t, seen, c.password)
			}
		})
	}
}

func TestNotBecomingRoot(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		sudoers, doas, password, config, failure string
		sessions                                 int // one for each way that is tried, and one for each terminal
	}{
		"wrong password":   {sudoers: sudoPassword, doas: doasPassword, password: "wrong", failure: "sudo rejected the password", sessions: 1},
		"wrong, one try":   {sudoers: "Defaults passwd_tries=1\n" + sudoPassword, password: "wrong", failure: "rejected the password", sessions: 1},
		"wrong, terminal":  {sudoers: requireTTY + sudoPassword, password: "wrong", failure: "rejected the password", sessions: 3},
		"missing password": {sudoers: sudoPassword, failure: "hint: set the sudo password", sessions: 2},
		"not a sudoer":     {sudoers: "root ALL=(ALL) ALL", password: sshd.Password, failure: "not in the sudoers", sessions: 2},
		"other commands":   {sudoers: "tester ALL=(ALL) /bin/true", password: sshd.Password, failure: "hint: log in as root", sessions: 2},
		"no terminal":      {sudoers: requireTTY + sudoFree, config: "PermitTTY no", failure: "PermitTTY", sessions: 2},
		"doas, missing":    {doas: doasPassword, failure: "doas: Authentication required", sessions: 2},
		"doas, wrong":      {sudoers: sudoLetsNobodyAsk, doas: doasPassword, password: "wrong", failure: "doas rejected the password", sessions: 4},
		"doas, denied":     {doas: "deny tester", failure: "doas: Operation not permitted", sessions: 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			conn, s := dialAccount(t, sshd.Account{Sudoers: c.sudoers, Doas: c.doas}, c.password, sshd.Config(cmp.Or(c.config, "#")))
			for range 3 {
				_, err := conn.Run(t.Context(), Command{Root: true})
				require.ErrorContains(t, err, c.failure)
				require.ErrorContains(t, err, "cannot become root")
			}
			requireLogged(t, s, "Starting session", c.sessions)
		})
	}
}

// The words are those of sudo-rs 0.2.2 to 0.2.13, which Debian 12 does not have.
func TestTheWordsOfSudoRs(t *testing.T) {
	t.Parallel()
	for said, hint := range map[string]string{
		"sudo-rs: authentication failed: interaction required":        "hint: set the sudo password",
		"sudo-rs: interactive authentication is required":             "hint: set the sudo password",
		"sudo: interactive authentication is required":                "hint: set the sudo password",
		"sudo-rs: PAM error: Authentication token manipulation error": "hint: set the sudo password",
		"sudo: Interaction is required":                               "hint: set the sudo password",
		"sudo: I'm sorry tester. I'm afraid I can't do that":          "hint: log in as root",
	} {
		require.ErrorContains(t, notRootError(refusalMessage(&notStartedError{said})), hint)
	}
	for _, rejection := range []string{
		"sudo-rs: Maximum 1 incorrect authentication attempts",
		"sudo: maximum 1 incorrect authentication attempts",
		"sudo: Authentication failed, try again.\n[sudo: PROMPT] Password: ",
	} {
		e := newElevation(&rootMethod{program: sudoProgram, password: "wrong"})
		var sent []string
		answer := func(output string) error {
			_, err := e.answer([]byte(strings.ReplaceAll(output, "PROMPT", e.prompt)), func(text string) { sent = append(sent, text) }, nil)
			return err
		}
		const prompt = "[sudo: PROMPT] Password: "
		require.NoError(t, answer(prompt))
		require.ErrorIs(t, answer(prompt+"\n"+rejection), errRejected, rejection)
		require.Equal(t, []string{"wrong\n"}, sent)
	}
}

// sudoLetsNobodyAsk makes sudo refuse without asking for a password.
const sudoLetsNobodyAsk = "Defaults !authenticate"

func TestSudoLogsNoPassword(t *testing.T) {
	t.Parallel()
	for _, more := range []string{"", requireTTY} {
		logs := t.TempDir()
		sudoers := fmt.Sprintf("Defaults log_input, log_output, log_passwords, !compress_io, iolog_flush, iolog_dir=%[1]s/io, logfile=%[1]s/log\n", logs)
		conn, _ := dialAccount(t, sshd.Account{Sudoers: more + sudoers + sudoPassword}, sshd.Password)
		requireOwnBytes(t, conn, true)
		stdout(t, conn, Command{Script: "cat", Stdin: []byte("for the record"), Root: true})
		var logged string
		require.NoError(t, filepath.WalkDir(logs, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				logged += read(t, path)
			}
			return err
		}))
		require.Contains(t, logged, "for the record")
		require.NotContains(t, logged, sshd.Password)
	}
}

func TestTerminalsQueueForSessions(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	account := sshd.Account{Sudoers: requireTTY + sudoFree}
	for _, limit := range []string{"2", "10"} {
		conn, _ := dialAccount(t, account, "", sshd.Config("MaxSessions "+limit))
		require.NoError(t, together(12, func(int) error { _, err := conn.Run(t.Context(), Command{Root: true}); return err }))
	}
	conn, _ := dialAccount(t, account, "", sshd.Config("MaxSessions 1"))
	_, err := conn.Run(t.Context(), Command{Root: true})
	require.ErrorContains(t, err, "takes a terminal in a second session")
}

func TestCommandWithATerminalEnds(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"cancel", "cut"} {
		s := sshd.Start(t, sshd.WithAccount(sshd.Account{Sudoers: requireTTY + sudoFree}))
		target, relay := relayed(t, s)
		conn, pidFile, failed := dial(t, target), filepath.Join(s.Home, "pid"), make(chan error)
		result, err := conn.Run(t.Context(), Command{Script: "kill -9 $$", Root: true})
		require.NoError(t, err)
		require.Equal(t, 137, result.ExitCode)

		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			_, err := conn.Run(ctx, Command{Script: "ln -s /proc/$$/cwd " + shell.Quote(pidFile) + "; sleep 60", Root: true})
			failed <- err
		}()
		eventually(t, exists(pidFile))
		if how == "cut" {
			relay.Cut()
			require.ErrorIs(t, <-failed, ErrLinkLost)
		} else {
			cancel()
			require.ErrorIs(t, <-failed, context.Canceled)
		}
		cancel()
		eventually(t, func() bool { return !exists(pidFile)() })
	}
}

func TestDropbearRunsManyCommands(t *testing.T) {
	t.Parallel()
	conn, _ := dialAccount(t, sshd.Account{}, "", sshd.Dropbear())
	require.NoError(t, together(2, func(int) (err error) {
		for i := 0; i < 50 && err == nil; i++ {
			_, err = conn.Run(t.Context(), Command{})
		}
		return err
	}))
}

func TestRootNeedsNoSudo(t *testing.T) {
	t.Parallel()
	target := targetOf(sshd.Start(t, sshd.WithAccount(sshd.Account{}))) // sudoers allows nobody
	target.User, target.SudoPassword = "root", "needless"
	requireOwnBytes(t, dial(t, target), true)
}
