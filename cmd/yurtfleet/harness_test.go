package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/test/sshd"
)

// TestMain keeps the runs' logs out of the user's own.
func TestMain(m *testing.M) {
	beProgram()
	state, err := os.MkdirTemp("", "yurtfleet-state-")
	if err := errors.Join(err, os.Setenv("XDG_STATE_HOME", state)); err != nil {
		panic(err)
	}
	defer os.RemoveAll(state)
	m.Run()
}

type ran struct {
	status         int
	stdout, stderr string
}

// yurtfleet runs a command line in process, with stdin in a file.
func yurtfleet(ctx context.Context, t *testing.T, stdin string, args ...string) ran {
	t.Helper()
	file, err := os.Open(write(t, "stdin", stdin))
	require.NoError(t, err)
	defer file.Close()
	var stdout, stderr strings.Builder
	status := execute(ctx, args, file, &stdout, &stderr)
	return ran{status, stdout.String(), stderr.String()}
}

// hosts returns the summary's hosts, having checked that every line is an object with a type.
func (r ran) hosts(t *testing.T) []map[string]any {
	t.Helper()
	type object struct {
		Type  string
		Hosts []map[string]any
	}
	var last object
	for line := range strings.Lines(r.stdout) {
		last = object{}
		require.NoError(t, json.Unmarshal([]byte(line), &last), line)
		require.NotEmpty(t, last.Type, line)
	}
	require.Equal(t, "summary", last.Type, r)
	return last.Hosts
}

// results is the summary as "name=result ...".
func (r ran) results(t *testing.T) string {
	t.Helper()
	var results []string
	for _, host := range r.hosts(t) {
		results = append(results, fmt.Sprint(host["name"], "=", host["result"]))
	}
	return strings.Join(results, " ")
}

func write(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// closedPorts returns distinct loopback ports on which nothing listens.
func closedPorts(t *testing.T, n int) []int {
	t.Helper()
	var ports []int
	for range n {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports
}

// fleet writes an inventory of the master m, the cloud host c, and the edge hosts e1 and e2
// in the pool shop. Each has the server in the same position; nil is a host that is switched off.
func fleet(t *testing.T, servers [4]*sshd.Server) string {
	t.Helper()
	var config string
	closed := closedPorts(t, len(servers))
	for i, name := range []string{"m", "c", "e1", "e2"} {
		if servers[i] != nil {
			config += servers[i].SSHConfig(name) + "\n"
		} else {
			config += fmt.Sprintf("Host %s\nHostName 127.0.0.1\nPort %d\nUser nobody\nIdentityAgent none\nIdentityFile none\nUserKnownHostsFile %q\n", name, closed[i], write(t, "known_hosts", ""))
		}
	}
	return write(t, "inventory.yaml", fmt.Sprintf(`ssh: {config: %q}
pools: {shop: {}}
hosts:
  master: [{name: m, address: m}]
  cloud: [{name: c, address: c}]
  edge: [{name: e1, address: e1, pool: shop}, {name: e2, address: e2, pool: shop}]
`, write(t, "ssh_config", config)))
}
