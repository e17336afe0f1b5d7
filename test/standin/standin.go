//go:build linux

// Package standin simulates the SSH side of many hosts, for runs that only look. Each host is an SSH server on a loopback
// port of its own. A session goes to a real sh, in which the shell library's looks at the host print prepared answers.
// That sh runs as nobody, so a script that tries to change something fails.
package standin

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

const nobody = 65534

// sudo runs its command as whoever calls it.
const sudo = `#!/bin/sh
while [ "$1" != -- ]; do shift; done
shift
exec "$@"
`

// Hosts are stand-ins that end with the test. They need root, to become nobody.
type Hosts struct {
	// KeyFile is the key that they take, and KnownHosts has a line for each.
	KeyFile, KnownHosts string

	t       testing.TB
	dir     string
	hostKey ssh.Signer
	config  *ssh.ServerConfig
}

// New returns a set with no host yet.
func New(t testing.TB) *Hosts {
	dir, err := os.MkdirTemp("", "yurtfleet-standin-") // nobody could not enter t.TempDir
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	require.NoError(t, os.Chmod(dir, 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "sudo"), []byte(sudo), 0o755))
	h := &Hosts{KeyFile: filepath.Join(dir, "id"), KnownHosts: filepath.Join(dir, "known_hosts"), t: t, dir: dir}

	private, userKey := newKey(t)
	block, err := ssh.MarshalPrivateKey(private, "")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(h.KeyFile, pem.EncodeToMemory(block), 0o600))
	h.config = &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if ssh.FingerprintSHA256(key) != ssh.FingerprintSHA256(userKey.PublicKey()) {
			return nil, os.ErrPermission
		}
		return nil, nil
	}}
	_, h.hostKey = newKey(t)
	h.config.AddHostKey(h.hostKey)
	return h
}

func newKey(t testing.TB) (ed25519.PrivateKey, ssh.Signer) {
	_, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	require.NoError(t, err)
	return private, signer
}

// Add starts a host, and returns its port on 127.0.0.1. The answers are what functions of the shell library print there, by name.
func (h *Hosts) Add(name string, answers map[string]string) (port int) {
	t, folder := h.t, filepath.Join(h.dir, name)
	require.NoError(t, os.Mkdir(folder, 0o755))
	for function, answer := range answers {
		require.NoError(t, os.WriteFile(filepath.Join(folder, function), []byte(answer), 0o644))
	}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	known, err := os.OpenFile(h.KnownHosts, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	require.NoError(t, err)
	defer known.Close()
	_, err = fmt.Fprintln(known, knownhosts.Line([]string{listener.Addr().String()}, h.hostKey.PublicKey()))
	require.NoError(t, err)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go h.serve(t.Context(), conn, host{folder, answers})
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

type host struct {
	folder  string
	answers map[string]string
}

var definition = regexp.MustCompile(`\w+\(\) [{(]`)

// rewrite redefines the functions that have an answer. What it adds needs no quotes, so it holds however the script is quoted.
func (h host) rewrite(line []byte) []byte {
	return definition.ReplaceAllFunc(line, func(head []byte) []byte {
		name := string(head[:len(head)-len("() {")])
		if _, has := h.answers[name]; !has {
			return head
		}
		return fmt.Appendf(nil, "%s() { cat %s; }; real_%s", name, filepath.Join(h.folder, name), head)
	})
}

func (h *Hosts) serve(ctx context.Context, conn net.Conn, as host) {
	defer conn.Close()
	_, channels, requests, err := ssh.NewServerConn(conn, h.config)
	if err != nil {
		return // the client reports it
	}
	go ssh.DiscardRequests(requests)
	for offered := range channels {
		if offered.ChannelType() != "session" {
			_ = offered.Reject(ssh.Prohibited, "a stand-in has only sessions")
		} else if channel, requests, err := offered.Accept(); err == nil {
			go h.session(ctx, channel, requests, as)
		}
	}
}

func (h *Hosts) session(ctx context.Context, channel ssh.Channel, requests <-chan *ssh.Request, as host) {
	for request := range requests {
		var payload struct{ Command string }
		isExec := request.Type == "exec" && ssh.Unmarshal(request.Payload, &payload) == nil
		_ = request.Reply(isExec, nil) // the client has gone
		if isExec {
			go func() {
				defer channel.Close()
				status := struct{ Code uint32 }{uint32(h.run(ctx, payload.Command, channel, as))}
				_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(status))
			}()
		}
	}
}

func (h *Hosts) run(ctx context.Context, command string, channel ssh.Channel, as host) (status int) {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	cmd.Dir, cmd.Env = as.folder, []string{"PATH=" + h.dir + ":/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	cmd.Stdout, cmd.Stderr = channel, channel.Stderr()
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		_, _ = fmt.Fprintln(channel.Stderr(), err)
		return 1
	}
	go feed(stdin, channel, as)
	_ = cmd.Wait() // the status tells
	return cmd.ProcessState.ExitCode()
}

func feed(stdin io.WriteCloser, from io.Reader, as host) {
	defer stdin.Close()
	for lines := bufio.NewReader(from); ; {
		line, readErr := lines.ReadBytes('\n')
		if _, err := stdin.Write(as.rewrite(line)); err != nil || readErr != nil {
			return
		}
	}
}
