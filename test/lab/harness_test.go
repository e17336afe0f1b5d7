//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// cli drives one lab folder through the built command, as its users do.
type cli struct{ binary, dir string }

func buildCLI(t *testing.T) string {
	t.Helper()
	if testing.Short() {
		t.Skip("needs the lab")
	}
	if os.Geteuid() != 0 {
		t.Skip("the lab needs root")
	}
	if runtime.GOARCH != arch {
		t.Skip("the lab needs " + arch)
	}
	binary := filepath.Join(t.TempDir(), "yurtfleet-lab")
	build := exec.CommandContext(t.Context(), "go", "build", "-o", binary, "../../cmd/yurtfleet-lab")
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // as make build does, and from its cache
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return binary
}

// newCLI names a folder that does not exist yet, and takes its lab down after the test.
func newCLI(t *testing.T, binary, folder string) cli {
	t.Helper()
	dir, err := resolve(filepath.Join(t.TempDir(), folder))
	require.NoError(t, err)
	c := cli{binary, dir}
	t.Cleanup(func() {
		if exists(filepath.Join(dir, stateFile)) || !exists(dir) {
			out, err := c.command(context.Background(), "down").CombinedOutput()
			assert.NoError(t, err, "%s", out)
		}
	})
	return c
}

func (c cli) command(ctx context.Context, verb string, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, c.binary, append([]string{verb, "--dir", c.dir}, args...)...)
}

func (c cli) ok(t *testing.T, verb string, args ...string) string {
	t.Helper()
	out, err := c.command(t.Context(), verb, args...).CombinedOutput()
	require.NoError(t, err, "%s %q: %s", verb, args, out)
	return strings.TrimSpace(string(out))
}

func (c cli) fails(t *testing.T, verb string, args ...string) (string, int) {
	t.Helper()
	out, err := c.command(t.Context(), verb, args...).CombinedOutput()
	var exit *exec.ExitError
	require.ErrorAs(t, err, &exit, "%s %q: %s", verb, args, out)
	return string(out), exit.ExitCode()
}

func (c cli) sshArgs(host, script string, options ...string) []string {
	args := append([]string{"--", "ssh", "-F", filepath.Join(c.dir, "ssh_config"), "-o", "BatchMode=yes"}, options...)
	return append(args, host, script)
}

func (c cli) ssh(t *testing.T, host, script string) string {
	t.Helper()
	return c.ok(t, "run", c.sshArgs(host, script)...)
}

func (c cli) requireUnreachable(t *testing.T, host string) {
	t.Helper()
	out, _ := c.fails(t, "run", c.sshArgs(host, "true", "-o", "ConnectTimeout=1")...)
	require.Regexp(t, "connect to host .*(timed out|No route to host)", out)
}

func (c cli) initPID(t *testing.T, host string) int {
	t.Helper()
	pid, err := strconv.Atoi(readFile(t, filepath.Join(c.dir, "hosts", host, "pid")))
	require.NoError(t, err)
	return pid
}

// processes lists those in the network namespace of any of pids: found without the lab's cgroups.
func processes(t *testing.T, pids ...int) []int {
	t.Helper()
	namespaces := map[string]bool{}
	for _, pid := range pids {
		namespace, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", pid))
		require.NoError(t, err)
		namespaces[namespace] = true
	}
	links, err := filepath.Glob("/proc/[0-9]*/ns/net")
	require.NoError(t, err)
	var found []int
	for _, link := range links {
		if namespace, _ := os.Readlink(link); namespaces[namespace] {
			pid, _ := strconv.Atoi(strings.Split(link, "/")[2])
			found = append(found, pid)
		}
	}
	return found
}

func (c cli) requireGone(t *testing.T, pids []int) {
	t.Helper()
	for _, pid := range pids {
		// A zombie that waits for the machine's init has no namespace any more.
		_, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", pid))
		require.Error(t, err, "process %d is left", pid)
	}
	cgroups, _ := exec.CommandContext(t.Context(), "find", cgroupRoot, "-name", cgroupName(c.dir)).Output()
	require.Empty(t, string(cgroups))
	require.NotContains(t, readFile(t, "/proc/self/mountinfo"), c.dir)
	require.NoDirExists(t, c.dir)
}

func await(t *testing.T, done func() bool) {
	t.Helper()
	require.NoError(t, poll(t.Context(), func() (bool, error) { return done(), nil }))
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func killProcess(t *testing.T, pid int) {
	t.Helper()
	process, err := os.FindProcess(pid)
	require.NoError(t, errors.Join(err, process.Kill()))
	await(t, func() bool { return isZombie(pid) })
}
