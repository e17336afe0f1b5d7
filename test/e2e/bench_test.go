//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/test/bench"
	"github.com/yurtfleet/yurtfleet/test/sshd"
)

func newBenchLab(b *testing.B, upArgs ...string) *lab {
	l := newLab(b, upArgs...)
	l.requireOpenYurt(b)
	l.onWorkstation(b, "sed -i '1i "+strings.TrimSpace(bench.KeyExchange)+"' ssh_config")
	return l
}

// time also logs when each step of one host was done.
func (l *lab) time(b *testing.B, host string, args ...string) time.Duration {
	started := time.Now()
	r := l.run(b, 0, args...)
	took := time.Since(started)
	var done []string
	for _, e := range r.events {
		if e.Type == "step-done" && e.Target == host {
			done = append(done, fmt.Sprintf("%s %.1f", e.Step, e.Time.Sub(started).Seconds()))
		}
	}
	b.Logf("%s: %s", host, strings.Join(done, ", "))
	return took
}

// busySeconds is the processor time that the whole machine has spent so far.
func busySeconds(b *testing.B) float64 {
	stat, err := os.ReadFile("/proc/stat")
	require.NoError(b, err)
	var user, nice, system, idle, waiting, interrupts, softInterrupts float64
	_, err = fmt.Sscanf(string(stat), "cpu %f %f %f %f %f %f %f", &user, &nice, &system, &idle, &waiting, &interrupts, &softInterrupts)
	require.NoError(b, err)
	return (user + nice + system + interrupts + softInterrupts) / 100
}

// baseline is a command for one of testdata/baseline, with all that it needs at hand.
func (l *lab) baseline(b *testing.B, command ...string) *exec.Cmd {
	l.stageCharts(b)
	for _, host := range fleetHosts() {
		l.stageHost(b, host)
	}
	home := filepath.Join(l.dir, "home") // ControlPersist's processes end with the lab
	require.NoError(b, os.Mkdir(home, 0o700))
	cmd := l.command(b.Context(), "run", command...)
	cmd.Dir = l.dir
	cmd.Env = append(bench.AnsibleEnv(home, filepath.Join(l.dir, "ssh_config")), "HOME="+home, "KUBECONFIG="+l.adminConf(),
		"PATH="+strings.Join([]string{filepath.Dir(l.helmProgram(b)), filepath.Dir(l.localKubectl()), os.Getenv("PATH")}, ":"))
	return cmd
}

// givePython installs what Ansible needs on a host. That is not timed.
func (l *lab) givePython(b *testing.B, hosts ...string) {
	for _, host := range hosts {
		l.install(b, host, "python3")
	}
}

func BenchmarkColdApply(b *testing.B) {
	ansible := bench.Peer(b, "ansible-playbook", "ansible-core")
	baseline, err := filepath.Abs("testdata/baseline/cluster")
	require.NoError(b, err)
	builder := func(name string, prepare func(*lab) *exec.Cmd) bench.Contender {
		return bench.Contender{Name: name, Run: func() time.Duration {
			l := newBenchLab(b)
			cmd := prepare(l)
			before := busySeconds(b)
			took := bench.Time(b, cmd)
			b.Logf("%s: %.0f s of the processors' time in %.0f s", name, busySeconds(b)-before, took.Seconds())
			l.requireNodes(b, fleetHosts()...)
			for _, host := range workers() {
				require.Equal(b, "169.254.2.1", l.sh(b, host, proxysAPI), "its kube-proxy goes through the hub")
			}
			l.down(b)
			return took
		}}
	}
	medians := bench.Compare(b, bench.Rounds(b), "cold apply: 1 master, 1 cloud, 2 edge",
		builder("yurtfleet", func(l *lab) *exec.Cmd { return l.yurtfleet(b, "apply") }),
		builder("shell script", func(l *lab) *exec.Cmd {
			return l.baseline(b, append([]string{"sh", baseline + ".sh"}, fleetHosts()...)...)
		}),
		builder("Ansible", func(l *lab) *exec.Cmd {
			l.givePython(b, fleetHosts()...)
			return l.baseline(b, ansible, "-i", strings.Join(fleetHosts(), ","), "-e", "stage="+filepath.Join(l.dir, "stage"), baseline+".yaml")
		}))
	bench.AtMost("ratio to the script", medians[0]/medians[1], 0.6)
	bench.AtLeast("times as fast as Ansible", medians[2]/medians[0], 2)
}

// moveAway has the inventory reach the hosts through relays on this machine's loopback, which lead into the lab.
// From then on, yurtfleet must run outside it.
func (l *lab) moveAway(b *testing.B, roundTrip time.Duration, hosts ...string) map[string]*sshd.Relay {
	var config string
	relays := map[string]*sshd.Relay{}
	for _, host := range hosts {
		address := l.setting(host + ", address")
		relays[host] = sshd.RelayTo(b, l.dialer(b, address+":22"))
		relays[host].Delay(roundTrip)
		config += fmt.Sprintf("Host %s\n  HostName 127.0.0.1\n  Port %d\n  HostKeyAlias %s\n", address, relays[host].Port, host)
	}
	l.put(b, "far_config", config+"Match all\nInclude "+filepath.Join(l.dir, "ssh_config")+"\n")
	l.keepEdit(b, "./ssh_config", "./far_config")
	return relays
}

// outside is a command of a build of yurtfleet, for hosts that have moved away.
func (l *lab) outside(b *testing.B, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(b.Context(), program, append([]string{"-i", l.inventory()}, args...)...)
	cmd.Env = append(os.Environ(), "XDG_STATE_HOME="+l.dir)
	return cmd
}

func (l *lab) program() string { return filepath.Join(l.bin, "yurtfleet") }

func BenchmarkNothingToDo(b *testing.B) {
	l := newBenchLab(b)
	l.run(b, 0, "apply")
	l.moveAway(b, 200*time.Millisecond, fleetHosts()...)
	medians := bench.Compare(b, 3*bench.Rounds(b), "apply with nothing to do, at a round trip of 200 ms", bench.Contender{Name: "yurtfleet", Run: func() time.Duration {
		return bench.Time(b, l.outside(b, l.program(), "apply"))
	}})
	bench.AtMost("seconds", medians[0], 4)
}

func BenchmarkTwentyEdgeNodes(b *testing.B) {
	b.Setenv("TMPDIR", os.TempDir()) // both labs go on disk: in memory, the larger one's 21 GB would starve its own processes
	fleet := func(edges int) bench.Contender {
		return bench.Contender{Name: fmt.Sprintf("%d edge nodes", edges), Run: func() time.Duration {
			l := newBenchLab(b, "--edge", strconv.Itoa(edges))
			took := l.time(b, "edge-1", "apply")
			l.requireNodes(b, append(edgeHosts(edges), "master-1", "cloud-1")...)
			l.down(b)
			return took
		}}
	}
	medians := bench.Compare(b, bench.Rounds(b), "cold apply: 1 master, 1 cloud, and edge nodes", fleet(2), fleet(20))
	bench.AtMost("time a node, against that with 2", (medians[1]/22)/(medians[0]/4), 1)
}
