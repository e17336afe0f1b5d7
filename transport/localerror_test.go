//go:build linux

package transport

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/test/sshd"
)

func requireWorkstationError(t *testing.T, err error, text string) {
	t.Helper()
	require.NotErrorIs(t, err, ErrUnreachable)
	require.NotErrorIs(t, err, ErrLinkLost)
	require.ErrorIs(t, err, ErrWorkstation)
	require.ErrorContains(t, err, text)
}

func TestWorkstationWithoutANetwork(t *testing.T) {
	if !inOwnProcess(t, syscall.CLONE_NEWNET) { // which has no link that is up, so no packet leaves
		return
	}
	d := newDialer(t, Options{})
	requireWorkstationError(t, logIn(t.Context(), d, Target{Address: "192.0.2.1"}), "hint: check this machine's network")
	requireWorkstationError(t, logIn(t.Context(), d, Target{Address: "till.invalid"}), "hint: check this machine's name servers")
	requireWorkstationError(t, logIn(t.Context(), d, Target{Address: "till", Jump: "192.0.2.1"}), "jump host")
}

func TestWorkstationWithoutAFreePort(t *testing.T) {
	if _, err := exec.LookPath("ip"); err != nil {
		t.Skip("needs ip")
	}
	if !inOwnProcess(t, syscall.CLONE_NEWNET) {
		return
	}
	require.NoError(t, exec.CommandContext(t.Context(), "ip", "link", "set", "lo", "up").Run())
	require.NoError(t, os.WriteFile("/proc/sys/net/ipv4/ip_local_port_range", []byte("40000 40001"), 0))
	listen(t, "tcp", "127.0.0.1:40000")
	listen(t, "tcp", "127.0.0.1:40001")
	host := listen(t, "tcp", "127.0.0.1:2222").Addr().(*net.TCPAddr)
	requireWorkstationError(t, logIn(t.Context(), newDialer(t, Options{}), Target{Address: "127.0.0.1", Port: host.Port}), "no free port")
}

func TestNameThatDoesNotExistIsTheHostsFailure(t *testing.T) {
	t.Parallel()
	answer := &net.OpError{Op: "dial", Err: &net.DNSError{Err: "no such host", Name: "till", IsNotFound: true}} // a fake of the resolver's error
	require.ErrorIs(t, new(endpoint).unreachable(classifyDialError(t.Context(), answer)), ErrUnreachable)
}

func TestProxyCommandThatCannotRun(t *testing.T) {
	t.Parallel()
	for command, text := range map[string]string{
		"/no/such/program %h":   "exit status 127",
		tempFile(t, "") + " %h": "exit status 126",
		"sh -c 'kill -KILL $$'": "signal: killed",
		"sh -c 'echo Temporary failure in name resolution >&2; exit 255'": "name resolution", // a fake of ssh's error
	} {
		err := logIn(t.Context(), newDialer(t, Options{}), Target{Address: "till", ConfigFile: tempFile(t, "ProxyCommand "+command)})
		requireWorkstationError(t, err, text)
	}
}

func TestQueryWaitsOutTheWorkstationsFailure(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	if _, err := exec.LookPath("nc"); err != nil {
		t.Skip("needs nc")
	}
	const works, broken = `exec nc "$@"`, "exec /no/such/program"
	s := sshd.Start(t)
	target := targetOf(s)
	proxy := tempFile(t, works)
	target.ConfigFile = tempFile(t, "ProxyCommand sh "+proxy+" %h %p")
	d := newDialer(t, Options{})
	d.limits.reconnect = time.Second
	conn, err := d.Dial(t.Context(), target)
	require.NoError(t, err)

	started, failed := filepath.Join(s.Home, "started"), make(chan error)
	go func() {
		_, err := conn.Query(t.Context(), Command{Script: "touch " + started + "; while echo; do sleep 0.1; done"})
		failed <- err
	}()
	eventually(t, exists(started))
	write(t, proxy, broken)
	conn.redialer.latest.link.fail(os.ErrClosed)
	requireWorkstationError(t, <-failed, "exit status 127")

	write(t, proxy, works)
	require.Equal(t, "up\n", stdout(t, conn, Command{Script: "echo up"}), "the failure is not kept as a refusal")
}
