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
	"github.com/yurtfleet/yurtfleet/test/released"
)

// BenchmarkFarJoin gives each build a cluster of its own, whose master is near and whose edge hosts are far.
func BenchmarkFarJoin(b *testing.B) {
	const roundTrip = 300 * time.Millisecond
	sudoCalls, sent := map[string]int{}, map[string]int64{}
	joiner := func(name string, program func(*lab) string) bench.Contender {
		return bench.Contender{Name: name, Run: func() time.Duration {
			l := newBenchLab(b, "--cloud", "0", "--edge", "1")
			relays := l.moveAway(b, 0, "master-1", "edge-1")
			succeed(b, l.outside(b, program(l), "init"))
			relays["edge-1"].Delay(roundTrip)
			count := func() int {
				calls, err := strconv.Atoi(l.sh(b, "edge-1", "journalctl --sync; journalctl --quiet _COMM=sudo | grep -c COMMAND= || true"))
				require.NoError(b, err)
				return calls
			}
			before := count()
			took := bench.Time(b, l.outside(b, program(l), "join"))
			l.requireNodes(b, "master-1", "edge-1")
			require.Equal(b, "169.254.2.1", l.sh(b, "edge-1", proxysAPI), "its kube-proxy goes through the hub")
			require.Greater(b, count(), before, "sudo's calls are logged")
			sudoCalls[name], sent[name] = max(sudoCalls[name], count()-before), relays["edge-1"].Sent()
			l.down(b)
			return took
		}}
	}
	release := buildRelease(b, released.First)
	medians := bench.Compare(b, bench.Rounds(b), "join of a blank edge host at a round trip of 300 ms",
		joiner("yurtfleet", (*lab).program), joiner(released.First, func(*lab) string { return release }))
	for _, name := range []string{"yurtfleet", released.First} {
		fmt.Printf("  %s calls sudo %d times, and sends %.0f MB\n", name, sudoCalls[name], float64(sent[name])/1e6)
	}
	bench.AtLeast("times as fast as "+released.First, medians[1]/medians[0], 2.5)
	bench.AtMost("sudo calls", float64(sudoCalls["yurtfleet"]), 10)
}

// joinersRole is what yurtadm needs to look up its pool, and the charts do not grant.
const joinersRole = kubectl + "create clusterrole pools --verb get --resource nodepools\n" +
	kubectl + "create clusterrolebinding pools --clusterrole pools --group system:bootstrappers"

// behindHub returns once a kubelet that goes through the hub is healthy. It starts few processes, as it runs beside the join.
const behindHub = `until grep -qs /var/lib/openyurt/kubelet.conf /var/lib/kubelet/kubeadm-flags.env; do sleep 0.1; done
	until ps -ww -o args= -C kubelet | grep -q /var/lib/openyurt/kubelet.conf &&
		bash -c 'exec 3<>/dev/tcp/127.0.0.1/10248 && printf "GET /healthz HTTP/1.0\r\n\r\n" >&3 && grep -q " 200 " <&3' 2>/dev/null; do sleep 0.05; done`

// untilReady runs a join to its end. It returns when the Node was first Ready behind its hub, and how long all took.
func (l *lab) untilReady(b *testing.B, host string, join *exec.Cmd) (ready, whole time.Duration) {
	var output strings.Builder
	join.Stdout, join.Stderr = &output, &output
	started, ended := time.Now(), make(chan error, 1)
	require.NoError(b, join.Start())
	go func() {
		err := join.Wait()
		whole = time.Since(started)
		ended <- err
	}()
	watchErr := l.command(b.Context(), "console", host, "--", "timeout", "240", "sh", "-c", behindHub).Run()
	if watchErr == nil {
		l.kubectl(b, "wait --for condition=Ready --timeout 4m node/"+host)
	}
	ready = time.Since(started)
	require.NoError(b, <-ended, "%s", &output)
	require.NoError(b, watchErr)
	return ready, whole
}

// BenchmarkJoin gives each join a host of its own, which has a running containerd, the images, and every program.
func BenchmarkJoin(b *testing.B) {
	yurtadm := filepath.Join(openYurtDir(), "yurtadm")
	if _, err := os.Stat(yurtadm); err != nil {
		b.Skip("needs yurtadm, which no package provides, among OpenYurt's files")
	}
	l := newBenchLab(b, "--cloud", "0", "--edge", strconv.Itoa(2*bench.Rounds(b)))
	l.run(b, 0, "init")
	l.sh(b, "master-1", joinersRole)
	used, wholes := 0, map[string][]float64{}
	// place runs on the host, in the folder that has its files.
	joiner := func(name, place string, join func(host string) *exec.Cmd) bench.Contender {
		return bench.Contender{Name: name, Run: func() time.Duration {
			used++
			host := fmt.Sprintf("edge-%d", used)
			l.stageHost(b, host)
			l.onWorkstation(b, fmt.Sprintf("cp -RL stage/%[1]s hosts/%[1]s/var/tmp/stage; cp %s hosts/%[1]s/var/tmp", host, yurtadm))
			l.sh(b, host, `cd /var/tmp/stage; cp -R etc/containerd /etc; cp etc/systemd/system/containerd.service /etc/systemd/system
				mv usr/local/bin/containerd* usr/local/bin/ctr usr/local/bin/runc /usr/local/bin; systemctl enable --quiet --now containerd
				for image in var/tmp/images/*; do ctr -n k8s.io images import $image; done
				`+place)
			ready, whole := l.untilReady(b, host, join(host))
			wholes[name] = append(wholes[name], whole.Seconds())
			time.Sleep(10 * time.Second) // what this node has left to do must not slow the next
			return ready
		}}
	}
	medians := bench.Compare(b, bench.Rounds(b), "join of one edge node whose artifacts are in place, until it is Ready behind its hub",
		joiner("yurtfleet", `mkdir -p /var/lib/yurtfleet/artifacts
			for file in usr/local/bin/* opt/cni/bin/*; do mv $file /var/lib/yurtfleet/artifacts/$(sha256sum <$file | cut -c 1-64); done`,
			func(host string) *exec.Cmd { return l.yurtfleet(b, "join", "--host", host) }),
		// It sets up no pod network, without which no Node is Ready, so it is given one.
		joiner("yurtadm", `mv usr/local/bin/kube* /usr/bin; mv usr/local/bin/* /usr/local/bin; mv opt/cni /opt
			mkdir -p /etc/cni/net.d; sed s,POD-RANGE,10.244.255.0/24, var/tmp/bridge.conflist >/etc/cni/net.d/10-bridge.conflist
			ip link add hub-dummy0 type bridge; echo 10.77.0.11 lab.yurtfleet.internal >>/etc/hosts`,
			func(host string) *exec.Cmd {
				token := strings.Fields(l.sh(b, "master-1", "kubeadm token create --print-join-command"))[3:]
				return l.console(b, host, "/var/tmp/yurtadm join 10.77.0.11:6443 --node-type edge --nodepool-name edge --reuse-cni-bin "+
					"--cri-socket unix:///run/containerd/containerd.sock --ignore-preflight-errors SystemVerification "+strings.Join(token, " "))
			}))
	for _, name := range []string{"yurtfleet", "yurtadm"} {
		fmt.Printf("  %s itself ends after %.2f s\n", name, wholes[name])
	}
	bench.AtLeast("times as fast as yurtadm", medians[1]/medians[0], 2)
}
