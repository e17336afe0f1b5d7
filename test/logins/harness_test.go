//go:build linux

package logins

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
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

func TestLogins(t *testing.T) {
	need(t, "ssh", "ssh-keygen")
	binary := filepath.Join(t.TempDir(), "yurtfleet")
	build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", binary, "../../cmd/yurtfleet")
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // as make build does, and from its cache
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)

	run := func(name string, test func(*world)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(&world{t: t, binary: binary, dir: t.TempDir(), inventory: map[string]string{}})
		})
	}
	for group, table := range map[string]map[string]func(*world){
		"client": clients(), "route": routes(), "server": servers(), "root": waysToRoot(), "known_hosts": acceptedKeys(),
	} {
		for name, setUp := range table {
			run(group+"/"+name, func(w *world) { setUp(w); w.requireWorks("box") })
		}
	}
	for name, c := range refusedKeys() {
		run("refused/"+name, func(w *world) { c.setUp(w); w.requireRefused(c.failure) })
	}
	run("one address behind two jump hosts", oneAddressTwice)
}

// world is a workstation, and a server that it knows as "box".
type world struct {
	t         *testing.T
	binary    string
	dir       string
	box       *sshd.Server
	config    string            // the lines of ssh_config before the box's defaults
	identity  string            // the box's IdentityFile; empty for the key that it accepts
	inventory map[string]string // under "ssh"
	env       []string
}

func need(t *testing.T, programs ...string) {
	for _, name := range programs {
		if _, err := exec.LookPath(name); err != nil {
			t.Skipf("needs %s, which is not installed", name)
		}
	}
}

// serve starts the box. Where that is possible, its user is one who may use sudo.
func (w *world) serve(opts ...sshd.Option) {
	if os.Getuid() == 0 {
		opts = slices.Insert(opts, 0, sshd.WithAccount(sshd.Account{Sudoers: sudoFree}))
	}
	w.box = sshd.Start(w.t, opts...)
}

func (w *world) configure(format string, args ...any) { w.config += fmt.Sprintf(format+"\n", args...) }

func (w *world) write(name, content string) string {
	path := filepath.Join(w.dir, name)
	require.NoError(w.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (w *world) read(path string) string {
	data, err := os.ReadFile(path)
	require.NoError(w.t, err)
	return string(data)
}

// run runs a program with no terminal, and nothing of the real user's environment but PATH.
func (w *world) run(words ...string) (stdout, stderr string, err error) {
	ctx, cancel := context.WithTimeout(w.t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	var out, errOut bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.Dir, cmd.WaitDelay = &out, &errOut, w.dir, 10*time.Second
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.dir}, w.env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = cmd.Run()
	return out.String(), errOut.String(), err
}

func (w *world) must(words ...string) string {
	w.t.Helper()
	stdout, stderr, err := w.run(words...)
	require.NoError(w.t, err, "%q\n%s%s", words, stdout, stderr)
	return stdout
}

// ssh returns the command line of the oracle.
func (w *world) ssh(alias string, command string) []string {
	defaults := w.box.SSHConfig("box")
	if w.identity != "" {
		defaults = strings.Replace(defaults, w.box.KeyFile, w.identity, 1)
	}
	if password := w.inventory["password"]; password != "" {
		askpass := w.write("askpass", "#!/bin/sh\necho "+shell.Quote(password))
		w.must("chmod", "+x", askpass)
		w.env = append(w.env, "SSH_ASKPASS_REQUIRE=force", "SSH_ASKPASS="+askpass)
	}
	return []string{"ssh", "-F", w.write("ssh_config", w.config+defaults), alias, command}
}

// yurtfleet returns a command line for these hosts, with the ssh_config that the oracle had.
func (w *world) yurtfleet(aliases []string, command string, args ...string) []string {
	w.inventory["config"] = "./ssh_config"
	inventory, err := json.Marshal(map[string]any{"ssh": w.inventory, "hosts": map[string]any{"edge": aliases}})
	require.NoError(w.t, err)
	return append([]string{w.binary, command, "-i", w.write("inventory.yaml", string(inventory)), "-o", "json"}, args...)
}

type outcome struct{ Result, Stdout, Stderr, Error string }

func (w *world) outcomes(output string) []outcome {
	lines := strings.Split(strings.TrimSpace(output), "\n")
	var summary struct{ Hosts []outcome }
	require.NoError(w.t, json.Unmarshal([]byte(lines[len(lines)-1]), &summary), output)
	return summary.Hosts
}

// requireWorks has ssh log in, and then yurtfleet run a command and copy a file as root.
func (w *world) requireWorks(alias string) {
	t := w.t
	require.Contains(t, w.must(w.ssh(alias, "echo logged in")...), "logged in")

	const value = "it's \"$HOME\" !! \\ é\r\n\n"
	script := "id -u; printf %s " + shell.Quote(value) + " >&2"
	sudo, uid := fmt.Sprintf("--sudo=%t", os.Getuid() == 0), os.Getuid()
	ran := w.outcomes(w.must(w.yurtfleet([]string{alias}, "exec", sudo, "--", script)...))[0]
	require.Equal(t, []string{fmt.Sprintln(uid), value}, []string{ran.Stdout, ran.Stderr})

	content := make([]byte, 1<<20+12345)
	_, _ = rand.Read(content)
	target := filepath.Join(t.TempDir(), "copy") // which the box's user cannot enter
	w.must(w.yurtfleet([]string{alias}, "copy", sudo, "--mode", "0640", w.write("source", string(content)), target)...)
	require.True(t, bytes.Equal(content, []byte(w.read(target))), "the copy differs")
	info, err := os.Stat(target)
	require.NoError(t, err)
	require.Equal(t, []any{os.FileMode(0o640), uint32(uid)}, []any{info.Mode(), info.Sys().(*syscall.Stat_t).Uid})
	if uid != 0 {
		t.Skip("passed without --sudo, which needs root")
	}
}

// requireRefused has ssh and yurtfleet refuse the box's key before either logs in.
func (w *world) requireRefused(failure string) {
	_, stderr, err := w.run(w.ssh("box", "true")...)
	require.Error(w.t, err)
	require.Contains(w.t, stderr, "Host key verification failed")

	stdout, _, err := w.run(w.yurtfleet([]string{"box"}, "exec", "--", "true")...)
	require.EqualError(w.t, err, "exit status 1", stdout)
	require.Contains(w.t, w.outcomes(stdout)[0].Error, failure)
	require.NotContains(w.t, w.box.Log(), "Accepted")
}

// keygen makes a key pair, and returns the private key's path.
func (w *world) keygen(name string, flags ...string) string {
	path := filepath.Join(w.dir, name)
	w.must(append([]string{"ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path}, flags...)...)
	return path
}

// sign certifies a key, and returns the certificate's path.
func (w *world) sign(authority, key string, flags ...string) string {
	w.must(slices.Concat([]string{"ssh-keygen", "-q", "-s", authority, "-I", "test"}, flags, []string{key + ".pub"})...)
	return key + "-cert.pub"
}

// agent starts an ssh-agent with these keys, and returns its socket.
func (w *world) agent(keys ...string) string {
	need(w.t, "ssh-agent", "ssh-add")
	dir, err := os.MkdirTemp("", "agent") // short enough for a socket
	require.NoError(w.t, err)
	socket := filepath.Join(dir, "socket")
	cmd := exec.CommandContext(w.t.Context(), "ssh-agent", "-D", "-a", socket)
	out, err := cmd.StdoutPipe()
	require.NoError(w.t, err)
	require.NoError(w.t, cmd.Start())
	w.t.Cleanup(func() { _, _ = cmd.Wait(), os.RemoveAll(dir) })
	_, err = out.Read(make([]byte, 1)) // it speaks once it listens
	require.NoError(w.t, err)
	for _, key := range keys {
		w.must("env", "SSH_AUTH_SOCK="+socket, "ssh-add", key)
	}
	return socket
}
