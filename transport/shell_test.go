package transport

import (
	"bytes"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/internal/shell"
	"github.com/yurtfleet/yurtfleet/test/sshd"
)

func query(t *testing.T, conn *Conn, cmd Command) string {
	t.Helper()
	result, err := conn.Query(t.Context(), cmd)
	require.NoError(t, err)
	return strings.TrimSpace(string(result.Stdout))
}

func TestOneSudoServesManyScripts(t *testing.T) {
	t.Parallel()
	for name, sudoers := range map[string]string{"no password": sudoFree, "password": sudoPassword, "requiretty": requireTTY + sudoPassword} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log := filepath.Join(t.TempDir(), "log")
			conn, _ := dialAccount(t, sshd.Account{Sudoers: "Defaults logfile=" + log + "\n" + sudoers}, sshd.Password)
			for range 3 {
				require.Equal(t, "0 0022", query(t, conn, Command{Script: `echo $(id -u) $(umask) $left; left=over; umask 0; cat; exit 3`, Root: true}))
				require.NotEqual(t, "0", query(t, conn, Command{Script: "id -u"}))
				result, err := conn.RunDetached(t.Context(), Command{Script: "id -u", Root: true})
				require.NoError(t, err)
				require.Equal(t, "0\n", string(result.Stdout))
				u := newUpload(t, 1000, filepath.Join(t.TempDir(), "file"))
				u.Root = true
				require.NoError(t, put(t, conn, u))
				require.NoError(t, put(t, conn, u))
			}
			require.Equal(t, 1, strings.Count(read(t, log), "COMMAND=")-strings.Count(read(t, log), "no tty"), read(t, log))
		})
	}
}

func TestAnIdleShellGivesUpItsSession(t *testing.T) {
	t.Parallel()
	conn, _ := dialAccount(t, sshd.Account{Sudoers: sudoFree}, "", sshd.Config("MaxSessions 1"))
	require.NoError(t, together(8, func(i int) error {
		_, err := conn.RunDetached(t.Context(), Command{Root: i%2 == 0})
		return err
	}))
	require.Equal(t, "alone\n", stdout(t, conn, Command{Script: "echo alone"}))
}

func TestAShellThatHasDiedIsReplaced(t *testing.T) {
	t.Parallel()
	s := sshd.Start(t)
	conn := dial(t, targetOf(s))
	pid := query(t, conn, Command{Script: "echo $$"})
	stdout(t, conn, Command{Script: "kill -KILL " + pid})
	eventually(t, func() bool { return !exists("/proc/" + pid)() })
	require.Equal(t, "again", query(t, conn, Command{Script: "echo again"}))
	requireLogged(t, s, "Connection from", 1)
}

func TestTheRestOfAFailedUploadIsNotRun(t *testing.T) {
	t.Parallel()
	proof := filepath.Join(t.TempDir(), "proof")
	conn := dial(t, targetOf(sshd.Start(t, withProgram(t, "dd", `case $* in *count=0*) exec "$real" "$@" ;; esac; exit 1`))))
	u := uploadOf(t, []byte("touch "+shell.Quote(proof)+"\n"), filepath.Join(t.TempDir(), "file"))
	require.ErrorContains(t, put(t, conn, u), "writing to")
	require.Equal(t, "on", query(t, conn, Command{Script: "sleep 0.2; echo on"}))
	require.NoFileExists(t, proof)
}

func TestACallThatIsCutShortIsNotRun(t *testing.T) {
	t.Parallel()
	proof := filepath.Join(t.TempDir(), "proof")
	s := &remoteShell{writes: make(chan func(io.WriteCloser), 1), ready: true}
	s.call(task{script: "touch " + shell.Quote(proof) + "; echo 'more'"}, []byte("MARK"))
	reader, writer := io.Pipe()
	go func() { (<-s.writes)(writer); _ = writer.Close() }()
	call, err := io.ReadAll(reader)
	require.NoError(t, err)
	run := func(text []byte) {
		sh := exec.CommandContext(t.Context(), "sh", "-s")
		sh.Stdin = strings.NewReader(runScript + string(text))
		_ = sh.Run() // most are syntax errors
	}
	for end := bytes.Index(call, []byte("proof")); end < len(call)-len("}\n"); end++ {
		run(call[:end])
	}
	require.NoFileExists(t, proof)
	run(call)
	require.FileExists(t, proof)
}
