//go:build linux

package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// theirContainerd is set up as a distribution's would be: other paths, and the other cgroup driver.
const theirContainerd = `
install /var/tmp/containerd* /var/tmp/ctr /var/tmp/runc /usr/bin
mkdir /etc/containerd /usr/lib/cni
cat >/etc/containerd/config.toml <<'CONFIG'
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "registry.k8s.io/pause:3.8"
restrict_oom_score_adj = true
disable_hugetlb_controller = true
cni.bin_dir = "/usr/lib/cni"
CONFIG
printf '[Service]\nType=notify\nExecStart=/usr/bin/containerd\nDelegate=yes\nKillMode=process\n[Install]\nWantedBy=multi-user.target\n' >/usr/lib/systemd/system/containerd.service
systemctl enable --quiet --now containerd`

// TestAllInOne gives one master a runtime of its own, no name, and an sshd that forbids forwarding.
func TestAllInOne(t *testing.T) {
	l := newLab(t, "--cloud", "0", "--edge", "0")
	// The host's /var is a plain folder of the lab's.
	succeed(t, l.command(t.Context(), "run", "sh", "-ec",
		`cd "$0"; cp bundle/binary/containerd/*/amd64/* bundle/binary/runc/*/amd64/* hosts/master-1/var/tmp`, l.dir))
	l.sh(t, "master-1", theirContainerd)
	l.sh(t, "master-1", "echo 'AllowTcpForwarding no' >/etc/ssh/sshd_config.d/00-hardened.conf; systemctl reload ssh; hostname Master-1")
	l.keepEdit(t, "{name: master-1, address: 10.77.0.11}", "10.77.0.11")

	theirs := func() string {
		return l.sh(t, "master-1", `systemctl show -p InvocationID containerd; sha256sum /etc/containerd/config.toml
			ctr -n k8s.io images list -q; ctr -n k8s.io containers list -q; ls /usr/local/bin /usr/lib/cni /etc/systemd/system`)
	}
	before := theirs()
	initArgs := []string{"init", "--apiserver-bind-port", "7443", "--apiserver-advertise-address", "10.77.0.11",
		"--pod-network-cidr", "10.32.0.0/16", "--service-cidr", "10.33.0.0/24"}

	s := &steps{t: t}
	s.run("Ctrl-C during kubeadm rolls back", func(t *testing.T) {
		output, status := l.signalDuringInit(t, syscall.SIGINT, initArgs)
		assert.Equal(t, 130, status)
		assert.Equal(t, all("rolled-back", "master-1"), parseRun(t, output).results())
		assert.Equal(t, before, theirs())
	})
	s.run("init converges after kill -9", func(t *testing.T) {
		l.signalDuringInit(t, syscall.SIGKILL, initArgs)
		resumed := l.run(t, 0, initArgs...)
		assert.True(t, resumed.started("master-1", "recover"))
		l.requireNodes(t, "master-1")
		l.assertNoTokens(t)
	})
	s.run("it runs a pod, with the flags' settings", func(t *testing.T) {
		l.startWeb(t, "master-1")
		l.checkPodNetwork(t, "master-1")
		assert.True(t, strings.HasPrefix(l.pod(t, "web-master-1").Status.PodIP, "10.32."))
		assert.Equal(t, "10.33.0.1", l.kubectl(t, "get service kubernetes -o jsonpath={.spec.clusterIP}"))
		assert.Contains(t, succeed(t, l.yurtfleet(t, "kubeconfig")), "server: https://10.77.0.11:7443")
	})
	s.run("apply without the flags keeps what runs", func(t *testing.T) {
		assert.Equal(t, all("ok", "master-1"), l.run(t, 0, "apply").results())
	})
	s.run("reset leaves the host's own runtime as it was", func(t *testing.T) {
		assert.Equal(t, all("changed", "master-1"), l.run(t, 0, "reset", "--group", "master", "--yes").results())
		assert.Equal(t, before, theirs())
	})
}

// signalDuringInit signals yurtfleet once kubeadm has started the API server, and returns its output and status.
func (l *lab) signalDuringInit(t *testing.T, signal syscall.Signal, args []string) (output string, status int) {
	t.Helper()
	return l.interfere(t, "step-started", "kubeadm-init", args, func(yurtfleet *os.Process) {
		l.await(t, "master-1", "pgrep kube-apiserver")
		require.NoError(t, yurtfleet.Signal(signal))
	})
}
