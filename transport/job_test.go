package transport

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/internal/shell"
	"github.com/yurtfleet/yurtfleet/test/sshd"
)

// Lines for a job: one prints the folder that it is kept in.
const (
	ownFolder      = `dirname "$0"`
	killSupervisor = `set -- "${0%.*.sh}".pid.*; kill -9 "-${1##*.}"`
)

// hostHas asks the host, whose /run may be its own.
func hostHas(t *testing.T, target Target, path string) bool {
	result, err := dial(t, target).Run(t.Context(), Command{Script: "test -e " + shell.Quote(strings.TrimSpace(path))})
	require.NoError(t, err)
	return result.ExitCode == 0
}

func TestDetachedScriptsKeepTheirBytes(t *testing.T) {
	t.Parallel()
	for name, options := range map[string][]sshd.Option{
		"as the user":  nil,
		"through sudo": {sshd.WithAccount(sshd.Account{Sudoers: sudoFree})},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			conn := dial(t, targetOf(sshd.Start(t, options...)))
			input := []byte("go\nbye\nexit 0 0 0\n\x00\xff \\c \\0 \x001 %s no newline")
			result, err := conn.RunDetached(t.Context(), Command{Script: "cat; printf 'e\\n\\n' >&2; exit $((7 + $#))", Stdin: input, Root: options != nil})
			require.NoError(t, err)
			assert.Equal(t, Result{Stdout: input, Stderr: []byte("e\n\n"), ExitCode: 7}, result)
		})
	}
}

func TestADetachedScriptLeavesNothingButItsDaemon(t *testing.T) {
	t.Parallel()
	target := targetOf(sshd.Start(t))
	conn := dial(t, target)
	gate, proof := filepath.Join(t.TempDir(), "gate"), filepath.Join(t.TempDir(), "proof")
	result, err := conn.RunDetached(t.Context(), Command{Script: ownFolder + "; (" + awaitFile(gate) + "; touch " + shell.Quote(proof) + ") >/dev/null 2>&1 &"})
	require.NoError(t, err)
	assert.Contains(t, string(result.Stdout), "yurtfleet-job-")
	require.NoError(t, conn.Close())
	assert.False(t, hostHas(t, target, string(result.Stdout)))
	write(t, gate, "")
	eventually(t, exists(proof))
}

func TestDetachedOutputIsCapped(t *testing.T) {
	t.Parallel()
	result, err := dial(t, targetOf(sshd.Start(t))).RunDetached(t.Context(), Command{Script: "head -c 40000000 /dev/zero; echo end"})
	require.NoError(t, err)
	assert.True(t, result.Truncated)
	assert.Equal(t, maxOutput-4, bytes.Index(result.Stdout, []byte("end\n")))
}

func awaitFile(path string) string {
	return "for _ in $(seq 600); do [ ! -e " + shell.Quote(path) + " ] || break; sleep 0.1; done"
}

func TestADetachedScriptOutlivesTheLink(t *testing.T) {
	t.Parallel()
	for name, drop := range map[string]func(*sshd.Relay){"cut": (*sshd.Relay).Cut, "frozen": (*sshd.Relay).Freeze} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			target, relay := relayed(t, sshd.Start(t))
			dialer := newDialer(t, Options{})
			dialer.limits.ping, dialer.limits.silence = 500*time.Millisecond, 3*time.Second
			conn, err := dialer.Dial(t.Context(), target)
			require.NoError(t, err)
			runs, gate := filepath.Join(t.TempDir(), "runs"), filepath.Join(t.TempDir(), "gate")
			go func() {
				assert.Eventually(t, exists(runs), time.Minute, 10*time.Millisecond)
				drop(relay)
				assert.Eventually(t, func() bool { return relay.Connections() > 1 }, time.Minute, 10*time.Millisecond)
				assert.NoError(t, os.WriteFile(gate, nil, 0o600))
			}()
			result, err := conn.RunDetached(t.Context(), Command{Script: "echo before; echo ran >>" + shell.Quote(runs) + "; " + awaitFile(gate) + "; echo after; exit 3"})
			require.NoError(t, err)
			assert.Equal(t, Result{Stdout: []byte("before\nafter\n"), ExitCode: 3}, result)
			assert.Equal(t, "ran\n", read(t, runs))
		})
	}
}

// The cuts fall before, within and after the sending of each job.
func TestNoCutMakesAScriptRunTwice(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	target, relay := relayed(t, sshd.Start(t))
	conn := dial(t, target)
	input := bytes.Repeat([]byte("0123456789"), 1000)
	runs := filepath.Join(t.TempDir(), "runs")
	run := func(i int) {
		result, err := conn.RunDetached(t.Context(), Command{Script: fmt.Sprintf("echo %d >>%s; cat", i, shell.Quote(runs)), Stdin: input})
		require.NoError(t, err)
		require.Equal(t, Result{Stdout: input}, result)
	}
	before := relay.Sent()
	run(0)
	size, want := relay.Sent()-before, "0\n"
	random := rand.New(rand.NewPCG(1, 2))
	const jobs = 16
	for i := 1; i <= jobs; i++ {
		if i%2 == 0 {
			relay.CutAfter(1 + random.Int64N(size))
		} else { // where the job has started, and the client may not know
			relay.CutAfter(size - random.Int64N(300))
		}
		run(i)
		want += strconv.Itoa(i) + "\n"
	}
	assert.Equal(t, want, read(t, runs))
	assert.Greater(t, relay.Connections(), jobs/2)
}

func TestGivingUpEndsEveryProcess(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	target := targetOf(sshd.Start(t))
	conn := dial(t, target)
	pidFile := filepath.Join(t.TempDir(), "pid")
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		assert.Eventually(t, exists(pidFile), time.Minute, 10*time.Millisecond)
		cancel()
	}()
	result, err := conn.RunDetached(ctx, Command{Script: ownFolder + `
		trap '' TERM
		timeout 600 sleep 600 >/dev/null 2>&1 &
		echo $! >` + shell.Quote(pidFile+".new") + "; mv " + shell.Quote(pidFile+".new", pidFile) + "; sleep 600"})
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, -1, result.ExitCode)
	assert.Contains(t, string(result.Stdout), "yurtfleet-job-", "the output so far")
	require.NoError(t, conn.Close())
	assert.False(t, hostHas(t, target, string(result.Stdout)))
	eventually(t, func() bool {
		command, _ := os.ReadFile("/proc/" + strings.TrimSpace(read(t, pidFile)) + "/cmdline") // empty for a zombie too
		return len(command) == 0
	})
}

func TestAKilledJobHasAnUnknownOutcome(t *testing.T) {
	t.Parallel()
	result, err := dial(t, targetOf(sshd.Start(t))).RunDetached(t.Context(), Command{Script: killSupervisor})
	require.ErrorIs(t, err, ErrOutcomeUnknown)
	assert.Equal(t, -1, result.ExitCode)
}

// The client never learns what the first session said, and so asks for a start again.
func TestAKilledJobIsNotStartedAgain(t *testing.T) {
	t.Parallel()
	runs := filepath.Join(t.TempDir(), "runs")
	j := dial(t, targetOf(sshd.Start(t))).newJob(Command{Script: "echo ran >>" + shell.Quote(runs) + "; " + killSupervisor})
	require.ErrorIs(t, j.start(t.Context(), nil), ErrOutcomeUnknown)
	require.ErrorIs(t, j.start(t.Context(), nil), ErrOutcomeUnknown)
	assert.Equal(t, "ran\n", read(t, runs))
}

// A request can arrive long after its link was given up.
func TestARequestThatLagsStartsNothing(t *testing.T) {
	t.Parallel()
	target, runs := targetOf(sshd.Start(t)), filepath.Join(t.TempDir(), "runs")
	conn := dial(t, target)
	j := conn.newJob(Command{Script: "echo ran >>" + shell.Quote(runs)})
	require.NoError(t, j.start(t.Context(), nil))
	arrive := func() {
		_, err := dial(t, target).Run(t.Context(), Command{Script: "set -- " + shell.Quote(j.args("start")...) + "\n" + jobScript})
		require.NoError(t, err)
	}
	_, err := conn.RunDetached(t.Context(), Command{})
	require.NoError(t, err)
	require.False(t, hostHas(t, target, j.folder.path+"/1.done"), "the next job has removed its files")
	arrive()
	require.NoError(t, conn.Close())
	arrive()
	assert.False(t, hostHas(t, target, j.folder.path))
	assert.Equal(t, "ran\n", read(t, runs))
}

func TestOutputThatDoesNotFitIsAnError(t *testing.T) {
	t.Parallel()
	conn := dial(t, targetOf(sshd.Start(t, sshd.Tmpfs("/run", "size=256k"), sshd.Tmpfs("/run/sshd", "mode=755,X-mount.mkdir"))))
	_, err := conn.RunDetached(t.Context(), Command{Script: "seq 200000; cat /dev/zero >/run/filler; exit 5"})
	require.ErrorContains(t, err, "exited with status 5, but some of its output is lost: /run is full")
}

func TestJobsRunOnBusyBox(t *testing.T) {
	t.Parallel()
	busybox, err := exec.LookPath("busybox")
	if err != nil {
		t.Skip("needs busybox, which is not installed")
	}
	applets := t.TempDir()
	require.NoError(t, exec.CommandContext(t.Context(), busybox, "--install", "-s", applets).Run())
	conn := dial(t, targetOf(sshd.Start(t, sshd.Config("SetEnv PATH="+applets))))
	result, err := conn.RunDetached(t.Context(), Command{Script: "cat; readlink /proc/$$/exe; exit 4", Stdin: []byte("i\\c\x001n\n")})
	require.NoError(t, err)
	assert.Equal(t, 4, result.ExitCode)
	assert.Regexp(t, `^i\\c\x001n\n.*busybox\n$`, string(result.Stdout))
}

func TestAQueryIsAskedAgain(t *testing.T) {
	t.Parallel()
	target, relay := relayed(t, sshd.Start(t))
	conn := dial(t, target)
	relay.CutAfter(300)
	result, err := conn.Query(t.Context(), Command{Script: "echo answer"})
	require.NoError(t, err)
	assert.Equal(t, "answer\n", string(result.Stdout))
	assert.Equal(t, 2, relay.Connections())
}

func TestAJobFolderThatHasGoneIsMadeAnew(t *testing.T) {
	t.Parallel()
	dialer, target := newDialer(t, Options{}), targetOf(sshd.Start(t))
	conn, err := dialer.Dial(t.Context(), target)
	require.NoError(t, err)
	folder := func() string {
		result, err := conn.RunDetached(t.Context(), Command{Script: ownFolder})
		require.NoError(t, err)
		return strings.TrimSpace(string(result.Stdout))
	}
	first := folder()
	require.Equal(t, first, folder())
	stdout(t, conn, Command{Script: "rm -r " + first})
	second := folder()
	require.NotEqual(t, first, second)
	require.True(t, hostHas(t, target, second))
	require.NoError(t, dialer.Close())
	require.False(t, hostHas(t, target, second))
}

func TestAJobWhoseFolderWentMeanwhileIsNotStartedAgain(t *testing.T) {
	t.Parallel()
	runs := filepath.Join(t.TempDir(), "runs")
	j := dial(t, targetOf(sshd.Start(t))).newJob(Command{Script: "echo ran >>" + shell.Quote(runs)})
	require.NoError(t, j.start(t.Context(), nil))
	stdout(t, j.conn, Command{Script: "rm -r " + j.folder.path})
	require.ErrorIs(t, j.start(t.Context(), nil), ErrOutcomeUnknown)
	assert.Equal(t, "ran\n", read(t, runs))
}

// cuttingWriter cuts the link once for each megabyte that it gets.
type cuttingWriter struct {
	bytes.Buffer
	relay *sshd.Relay
}

func (w *cuttingWriter) Write(p []byte) (int, error) {
	if (w.Len()+len(p))>>20 > w.Len()>>20 {
		w.relay.Cut()
	}
	return w.Buffer.Write(p)
}

func TestWritersGetEachByteOnce(t *testing.T) {
	t.Parallel()
	target, relay := relayed(t, sshd.Start(t))
	stdout, stderr := cuttingWriter{relay: relay}, cuttingWriter{relay: relay}
	result, err := dial(t, target).RunDetached(t.Context(), Command{Script: "seq 3000000; seq 500000 >&2", Stdout: &stdout, Stderr: &stderr})
	require.NoError(t, err)
	assert.Equal(t, Result{Truncated: true}, result)
	seq := func(last int) (lines []byte) {
		for i := range last {
			lines = append(strconv.AppendInt(lines, int64(i+1), 10), '\n')
		}
		return lines
	}
	assert.True(t, bytes.Equal(tail(seq(3000000), maxOutput), stdout.Bytes()))
	assert.True(t, bytes.Equal(seq(500000), stderr.Bytes()))
	assert.Greater(t, relay.Connections(), 3)
}

func TestAJobFolderGoesAlsoIfTheLinkIsCutJustThen(t *testing.T) {
	t.Parallel()
	target, relay := relayed(t, sshd.Start(t))
	conn := dial(t, target)
	result, err := conn.RunDetached(t.Context(), Command{Script: ownFolder})
	require.NoError(t, err)
	relay.CutAfter(1)
	require.NoError(t, conn.Close())
	assert.False(t, hostHas(t, target, string(result.Stdout)))
}
