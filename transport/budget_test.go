//go:build linux

package transport

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/test/sshd"
)

// inOwnProcess runs the test anew in a process with these namespaces, and reports whether this is that process.
func inOwnProcess(t *testing.T, namespaces uintptr) bool {
	t.Helper()
	const variable = "YURTFLEET_TEST_CHILD"
	if os.Getenv(variable) == t.Name() {
		return true
	}
	t.Parallel()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"="+t.Name())
	child.SysProcAttr = &syscall.SysProcAttr{Cloneflags: namespaces}
	output, err := child.CombinedOutput()
	if child.ProcessState == nil && namespaces != 0 {
		t.Skip("needs namespaces:", err)
	}
	require.NoError(t, err, "%s", output)
	return false
}

func limitOpenFiles(t *testing.T, limit uint64) {
	var before syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &before))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: limit, Max: before.Max}))
	t.Cleanup(func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &before)) })
}

// takeAllFiles opens files until the limit is met, and leaves room for spare more.
func takeAllFiles(t *testing.T, spare int) (giveBack func()) {
	var files []*os.File
	for {
		file, err := os.Open(os.DevNull)
		if err != nil {
			require.ErrorIs(t, err, syscall.EMFILE)
			break
		}
		files = append(files, file)
	}
	closeAll := func(files []*os.File) {
		for _, file := range files {
			_ = file.Close()
		}
	}
	closeAll(files[:spare])
	return func() { closeAll(files[spare:]) }
}

// silentHost takes connections, and says nothing.
func silentHost(t *testing.T) Target {
	port := listen(t, "tcp", "127.0.0.1:0").Addr().(*net.TCPAddr).Port
	return Target{Address: "127.0.0.1", Port: port, ConfigFile: tempFile(t, "ConnectTimeout 1")}
}

// requireOnlySilentHostsFail dials the healthy host when the others have had time to take all files.
func requireOnlySilentHostsFail(t *testing.T, d *Dialer, silent Target, count int, healthy Target) {
	errs := make([]error, count+1)
	_ = together(count+1, func(i int) error {
		target := silent
		if i == count {
			time.Sleep(300 * time.Millisecond)
			target = healthy
		}
		errs[i] = logIn(t.Context(), d, target)
		return nil
	})
	require.NoError(t, errs[count], "the healthy host")
	for _, err := range errs[:count] {
		require.ErrorIs(t, err, ErrUnreachable)
		require.ErrorContains(t, err, "timed out")
	}
}

func TestSilentHostsDoNotUseUpTheFiles(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	if !inOwnProcess(t, 0) {
		return
	}
	silent, healthy := silentHost(t), targetOf(sshd.Start(t))
	limitOpenFiles(t, 256)
	requireOnlySilentHostsFail(t, newDialer(t, Options{}), silent, 252, healthy)
}

func TestProxyCommandsDoNotUseUpTheFiles(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	if !inOwnProcess(t, 0) {
		return
	}
	silent := Target{Address: "till", ConfigFile: tempFile(t, "ConnectTimeout 1\nProxyCommand cat >/dev/null")}
	healthy := targetOf(sshd.Start(t))
	limitOpenFiles(t, 96)
	requireOnlySilentHostsFail(t, newDialer(t, Options{}), silent, 30, healthy)
}

func TestDialsMakeDoWithTheFilesThatAreLeft(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	if !inOwnProcess(t, 0) {
		return
	}
	silent, healthy := silentHost(t), targetOf(sshd.Start(t))
	limitOpenFiles(t, 256)
	d := newDialer(t, Options{})
	defer takeAllFiles(t, 40)()
	requireOnlySilentHostsFail(t, d, silent, 60, healthy)
}

func TestMoreLiveHostsThanFiles(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	if !inOwnProcess(t, 0) {
		return
	}
	s := sshd.Start(t)
	limitOpenFiles(t, 24)
	d := newDialer(t, Options{})
	conns := make([]*Conn, 26)
	for i := range conns {
		var err error
		conns[i], err = d.Dial(t.Context(), targetOf(s))
		require.NoError(t, err, "host %d", i)
		if i == 0 { // in use all along, so it must stay open
			service := listen(t, "tcp", "127.0.0.1:0")
			near, err := conns[0].DialContext(t.Context(), "tcp", service.Addr().String())
			require.NoError(t, err)
			defer func() {
				_, err := near.Write([]byte("still open"))
				assert.NoError(t, err)
			}()
		}
	}
	for _, conn := range conns[:4] {
		assert.Equal(t, "up\n", stdout(t, conn, Command{Script: "echo up"}))
	}
}

func TestLinksThatStayBusyEndTheWaitForRoom(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	s, d := sshd.Start(t), newDialer(t, Options{})
	d.files.size, d.limits.fileWait = 1, 2*minIdle
	conn, err := d.Dial(t.Context(), targetOf(s))
	require.NoError(t, err)
	tunnel, err := conn.DialContext(t.Context(), "tcp", s.HostPort())
	require.NoError(t, err)
	requireWorkstationError(t, logIn(t.Context(), d, targetOf(s)), "ulimit -n")

	require.NoError(t, tunnel.Close())
	eventually(t, func() bool { return logIn(t.Context(), d, targetOf(s)) == nil })
}

func TestNoFileLeftIsTheWorkstationsFailure(t *testing.T) {
	if !inOwnProcess(t, 0) {
		return
	}
	const limit = 64
	target := targetOf(sshd.Start(t))
	limitOpenFiles(t, limit)
	d := newDialer(t, Options{})
	require.NoError(t, logIn(t.Context(), d, target))
	time.Sleep(200 * time.Millisecond) // for its socket to close
	giveBack := takeAllFiles(t, 0)
	err := logIn(t.Context(), d, target)
	giveBack()
	requireWorkstationError(t, err, fmt.Sprintf("hint: the limit on open files is %d", limit))
	require.NoError(t, logIn(t.Context(), d, target))
}

func TestTheBudgetRecoversFromAShortage(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		b := newFileBudget(300)
		b.shrink()
		require.NoError(t, b.acquire(t.Context(), 2*proxyFiles, time.Minute))
		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, b.acquire(brief, 1, time.Minute), context.DeadlineExceeded)
		time.Sleep(shrinkDuration * 2 / 3)
		assert.NoError(t, b.acquire(t.Context(), 1, shrinkDuration/2))
	})
}
