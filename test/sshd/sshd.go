// Package sshd starts real OpenSSH and dropbear servers on loopback for tests. It changes
// nothing outside the test's temporary folders.
package sshd

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Server is a running sshd, which stops when the test ends.
type Server struct {
	Addr    string // the IP address, without the port
	Port    int
	User    string
	KeyFile string // a private key with which User logs in

	Home           string // User's $HOME, a temporary folder
	KnownHosts     string // a file that holds the server's keys
	AuthorizedKeys string // the file that lets KeyFile in
	HostKey        string // the server's private ed25519 key

	dir   string
	pid   int
	proxy string // the ProxyCommand that reaches it, if it takes one
	log   *log
}

// Option changes how a server is set up.
type Option func(*setup)

type setup struct {
	config   []string
	noSFTP   bool
	account  *Account
	mounts   []string // commands for the private mount namespace
	last     []string // the same, after which the usual tools may be gone
	address  string
	port     int      // any free one if zero
	network  []string // the words that start a command in another network
	before   []func(*Server) []string
	dropbear bool
	flags    []string // dropbear's
}

// Config adds sshd_config lines, which beat the defaults.
func Config(lines ...string) Option {
	return func(s *setup) { s.config = append(s.config, lines...) }
}

// Prepare adds the sshd_config lines that prepare returns. It is called when the
// server has its user and keys, but no port yet.
func Prepare(prepare func(*Server) []string) Option {
	return func(s *setup) { s.before = append(s.before, prepare) }
}

// IPv6 has the server listen on ::1.
func IPv6() Option { return func(s *setup) { s.address = "::1" } }

// NoSFTP leaves out the SFTP subsystem.
func NoSFTP() Option { return func(s *setup) { s.noSFTP = true } }

// Start starts a server on which the current user, or that of WithAccount, logs
// in. It skips the test if sshd is missing, or if an option needs root.
func Start(t testing.TB, opts ...Option) *Server {
	t.Helper()
	set := setup{address: "127.0.0.1"}
	for _, opt := range opts {
		opt(&set)
	}
	binary := program(t, "sshd")
	me, err := user.Current()
	require.NoError(t, err)

	// Not t.TempDir, which other users cannot enter.
	dir, err := os.MkdirTemp("", "sshd")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	require.NoError(t, os.Chmod(dir, 0o755))
	s := &Server{
		Addr: set.address, User: me.Username, dir: dir,
		KeyFile: filepath.Join(dir, "id"), Home: filepath.Join(dir, "home"), KnownHosts: filepath.Join(dir, "known_hosts"),
		AuthorizedKeys: filepath.Join(dir, "authorized_keys"), HostKey: filepath.Join(dir, "host_ed25519"),
	}
	require.NoError(t, os.Mkdir(s.Home, 0o755))
	hostKeys := s.writeKeys(t)
	namespace, daemon := s.namespace(t, &set), []string{binary, "-D", "-e", "-f", filepath.Join(dir, "sshd_config")}
	if set.dropbear {
		daemon = s.dropbearCommand(t, set.flags)
	}
	for _, prepare := range set.before {
		set.config = append(set.config, prepare(s)...)
	}

	// Another process may take the port between our choosing and sshd's binding it.
	for range 5 {
		if s.Port = set.port; s.Port == 0 {
			s.Port = freePort(t, s.Addr)
		}
		s.write(t, "sshd_config", s.config(&set), 0o644)
		command := slices.Concat(set.network, namespace, daemon)
		if set.dropbear {
			command = append(command, "-p", s.HostPort())
		}
		if s.launch(t, command) {
			name := fmt.Sprintf("[%s]:%d ", s.Addr, s.Port)
			s.write(t, "known_hosts", name+strings.Join(hostKeys, name), 0o644)
			return s
		}
	}
	t.Fatalf("sshd did not start:\n%s", s.Log())
	return nil
}

// SSHConfig returns a Host block for the server that uses neither the agent nor
// anything in ~/.ssh.
func (s *Server) SSHConfig(alias string) string {
	proxy := ""
	if s.proxy != "" {
		proxy = "  ProxyCommand " + s.proxy + "\n"
	}
	return fmt.Sprintf(`Host %s
  HostName %s
  Port %d
  User %s
  IdentityFile %q
  IdentitiesOnly yes
  IdentityAgent none
  UserKnownHostsFile %q
  GlobalKnownHostsFile none
`, alias, s.Addr, s.Port, s.User, s.KeyFile, s.KnownHosts) + proxy
}

// HostPort returns the address to dial.
func (s *Server) HostPort() string { return net.JoinHostPort(s.Addr, strconv.Itoa(s.Port)) }

// Log returns what sshd has logged so far, at level VERBOSE.
func (s *Server) Log() string { return s.log.String() }

func (s *Server) config(set *setup) string {
	lines := append([]string{}, set.config...)
	lines = append(lines,
		"ListenAddress "+s.HostPort(),
		"HostKey "+filepath.Join(s.dir, "host_ed25519"),
		"HostKey "+filepath.Join(s.dir, "host_ecdsa"),
		"AuthorizedKeysFile "+filepath.Join(s.dir, "authorized_keys"),
		// The real home's rc files stay out of it.
		"SetEnv HOME="+s.Home, "PermitUserRC no",
		"PidFile none", "StrictModes no", "LogLevel VERBOSE", "MaxStartups 200", "UsePAM no",
		"PermitRootLogin yes", "PasswordAuthentication no", "KbdInteractiveAuthentication no",
	)
	if !set.noSFTP {
		lines = append(lines, "Subsystem sftp internal-sftp")
	}
	return strings.Join(lines, "\n") + "\n"
}

// launch reports whether sshd came to listen.
func (s *Server) launch(t testing.TB, command []string) bool {
	ctx, cancel := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	s.log = &log{listening: make(chan struct{})}
	cmd.Stderr = s.log
	cmd.WaitDelay = 50 * time.Millisecond // open connections keep the pipe
	exited := make(chan struct{})
	if err := cmd.Start(); err != nil {
		cancel()
		t.Fatal(err)
	}
	s.pid = cmd.Process.Pid
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	t.Cleanup(func() {
		cancel()
		<-exited
		if t.Failed() {
			t.Logf("sshd's log:\n%s", s.Log())
		}
	})
	select {
	case <-s.log.listening:
		return true
	case <-exited:
	case <-time.After(time.Minute):
		t.Fatalf("sshd hangs:\n%s", s.Log())
	}
	return false
}

func (s *Server) write(t testing.TB, name, content string, mode os.FileMode) {
	t.Helper()
	path := filepath.Join(s.dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), mode))
}

// program finds a program, or skips the test.
func program(t testing.TB, name string) string {
	t.Helper()
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	t.Skipf("needs %s, which is not installed", name)
	return ""
}

func listen(t testing.TB) net.Listener {
	listener, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	return listener
}

func freePort(t testing.TB, address string) int {
	listener, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", net.JoinHostPort(address, "0"))
	if err != nil && address == "::1" {
		t.Skipf("needs IPv6 on loopback: %v", err)
	}
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

type log struct {
	mu        sync.Mutex
	text      bytes.Buffer
	up        bool
	listening chan struct{}
}

func (l *log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text.Write(p)
	if !l.up && (strings.Contains(l.text.String(), "Server listening on") || strings.Contains(l.text.String(), "Not backgrounding")) {
		l.up = true
		close(l.listening)
	}
	return len(p), nil
}

func (l *log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
