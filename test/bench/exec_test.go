package bench

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/errgroup"

	"github.com/yurtfleet/yurtfleet/test/sshd"
)

const execHosts = 100

// An execFleet is an sshd for each host, and the files that lead the contenders there.
type execFleet struct {
	servers                 []*sshd.Server
	config, list, inventory string
	runs                    int
	busy                    map[string]time.Duration
}

// newExecFleet reaches the hosts through a jump host, if it is given one's Host block.
func newExecFleet(b *testing.B, jump string) *execFleet {
	f := &execFleet{busy: map[string]time.Duration{}}
	var names []string
	text := KeyExchange + jump
	for i := range execHosts {
		f.servers, names = append(f.servers, sshd.Start(b)), append(names, fmt.Sprintf("host-%d", i))
		text += f.servers[i].SSHConfig(names[i])
		if jump != "" {
			text += "  ProxyJump jump\n"
		}
	}
	f.config, f.list = write(b, text), write(b, strings.Join(names, "\n")+"\n")
	f.inventory = write(b, fmt.Sprintf("ssh: {config: %q}\nhosts: {edge: [%s]}\n", f.config, strings.Join(names, ", ")))
	return f
}

// contender checks that run has logged in to each host, once.
func (f *execFleet) contender(b *testing.B, name string, run func() time.Duration) Contender {
	return Contender{name, func() time.Duration {
		took := run()
		f.runs++
		for _, server := range f.servers {
			require.Equal(b, f.runs, strings.Count(server.Log(), "Accepted publickey"), "each run logs in to each host, once")
		}
		return took
	}}
}

func (f *execFleet) tool(b *testing.B, name, program string, args ...string) Contender {
	return f.contender(b, name, func() time.Duration {
		dir, err := os.MkdirTemp("", "bench") // short enough for a socket
		require.NoError(b, err)
		defer os.RemoveAll(dir)
		defer hangUp(b, dir)
		cmd := exec.CommandContext(b.Context(), program, args...)
		cmd.Env = AnsibleEnv(dir, f.config)
		took := Time(b, cmd)
		f.busy[name] += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		return took
	})
}

// bareClient is the floor: it only logs in and runs the command, which dies with its link, and it has no program to start.
func (f *execFleet) bareClient(b *testing.B, dial func() (reach func(address string) (net.Conn, error))) Contender {
	return f.contender(b, "a bare client in Go", func() time.Duration {
		started, reach := time.Now(), dial()
		var all errgroup.Group
		all.SetLimit(50)
		for _, server := range f.servers {
			all.Go(func() error {
				conn, err := reach(server.HostPort())
				if err != nil {
					return err
				}
				client, err := logIn(conn, server)
				if err != nil {
					return err
				}
				defer client.Close()
				session, err := client.NewSession()
				if err != nil {
					return err
				}
				return session.Run("true")
			})
		}
		require.NoError(b, all.Wait())
		return time.Since(started)
	})
}

func logIn(conn net.Conn, server *sshd.Server) (*ssh.Client, error) {
	key, keyErr := os.ReadFile(server.KeyFile)
	hostKey, hostKeyErr := os.ReadFile(server.HostKey)
	signer, signerErr := ssh.ParsePrivateKey(key)
	hostSigner, hostSignerErr := ssh.ParsePrivateKey(hostKey)
	if err := errors.Join(keyErr, hostKeyErr, signerErr, hostSignerErr); err != nil {
		return nil, err
	}
	opened, channels, requests, err := ssh.NewClientConn(conn, server.HostPort(), &ssh.ClientConfig{
		Config: ssh.Config{KeyExchanges: []string{ssh.KeyExchangeCurve25519}}, User: server.User, Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)},
		HostKeyAlgorithms: []string{ssh.KeyAlgoED25519}, HostKeyCallback: ssh.FixedHostKey(hostSigner.PublicKey()),
	})
	if err != nil {
		return nil, err
	}
	return ssh.NewClient(opened, channels, requests), nil
}

// compare runs yurtfleet, parallel-ssh and the others, and returns their medians in that order.
func (f *execFleet) compare(b *testing.B, work string, others ...Contender) []float64 {
	rounds := 2*Rounds(b) - 1
	medians := Compare(b, rounds, work, append([]Contender{
		f.tool(b, "yurtfleet", yurtfleet, "exec", "-i", f.inventory, "--", "true"),
		f.tool(b, "parallel-ssh", Peer(b, "parallel-ssh", "pssh"), "--hosts", f.list, "--par", "50", "--extra-args", "-F "+f.config, "true"),
	}, others...)...)
	for _, name := range []string{"yurtfleet", "parallel-ssh"} { // Ansible's ssh detaches, and is not counted
		fmt.Printf("  %s and its children use %.2f s of the processors' time a run\n", name, f.busy[name].Seconds()/float64(rounds))
	}
	fmt.Printf("  the bare client is %.2f times as fast as parallel-ssh\n", medians[1]/medians[2])
	return medians
}

func dialLoopback(address string) (net.Conn, error) {
	return (&net.Dialer{}).DialContext(context.Background(), "tcp", address)
}

func BenchmarkExec(b *testing.B) {
	f, ansible := newExecFleet(b, ""), Peer(b, "ansible", "ansible-core")
	medians := f.compare(b, "exec true on 100 hosts, 50 at a time",
		f.bareClient(b, func() func(string) (net.Conn, error) { return dialLoopback }),
		f.tool(b, "ansible, module raw", ansible, "all", "-i", f.list, "-m", "raw", "-a", "true"),
		f.tool(b, "ansible, module command", ansible, "all", "-i", f.list, "-a", "true"))
	AtLeast("times as fast as parallel-ssh", medians[1]/medians[0], 1.3)
	AtLeast("times as fast as Ansible's raw", medians[3]/medians[0], 6)
	AtLeast("times as fast as Ansible's command", medians[4]/medians[0], 6)
}

func BenchmarkExecThroughAJumpHost(b *testing.B) {
	jump := sshd.Start(b)
	relay := jump.Relay(b)
	relay.Delay(100 * time.Millisecond)
	f := newExecFleet(b, fmt.Sprintf("Host jump\n  Port %d\n  HostKeyAlias [%s]:%d\n%s", relay.Port, jump.Addr, jump.Port, jump.SSHConfig("jump")))
	medians := f.compare(b, "exec true on 100 hosts, 50 at a time, through a jump host at a round trip of 100 ms",
		f.bareClient(b, func() func(string) (net.Conn, error) {
			conn, err := dialLoopback(net.JoinHostPort(jump.Addr, strconv.Itoa(relay.Port)))
			require.NoError(b, err)
			client, err := logIn(conn, jump)
			require.NoError(b, err)
			b.Cleanup(func() { _ = client.Close() })
			return func(address string) (net.Conn, error) { return client.Dial("tcp", address) }
		}))
	AtLeast("times as fast as parallel-ssh", medians[1]/medians[0], 2)
}

// hangUp ends the connections that ControlPersist has kept, whose sockets are in dir.
func hangUp(b *testing.B, dir string) {
	entries, err := os.ReadDir(dir)
	require.NoError(b, err)
	for _, entry := range entries {
		if entry.Type() == os.ModeSocket { // it may have ended by itself
			_ = exec.CommandContext(b.Context(), "ssh", "-F", "none", "-S", dir+"/"+entry.Name(), "-O", "exit", "any").Run()
		}
	}
}
