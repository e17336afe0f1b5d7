//go:build linux

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// checkBlockedDrain has a disruption budget stop a reset, of which apply then leaves no trace.
func checkBlockedDrain(t *testing.T, l *lab) {
	l.startWeb(t, "edge-1")
	defer l.kubectl(t, "delete pod,service,poddisruptionbudget web-edge-1")
	l.kubectl(t, "create poddisruptionbudget web-edge-1 --selector pod=web-edge-1 --min-available 1")
	assert.Equal(t, "drain-node", l.run(t, 1, "reset", "--host", "edge-1", "--yes", "--ready-timeout", "4s").host("edge-1").Step)
	require.True(t, l.nodes(t)["edge-1"].Spec.Unschedulable)
	l.kubectl(t, "cordon cloud-1")
	defer l.kubectl(t, "uncordon cloud-1")
	l.planned(t)
	assert.False(t, l.nodes(t)["edge-1"].Spec.Unschedulable)
	assert.True(t, l.nodes(t)["cloud-1"].Spec.Unschedulable, "that cordon is the user's")
}

func checkKeptArtifacts(t *testing.T, l *lab, bare snapshot) {
	l.run(t, 0, "reset", "--host", "edge-1", "--yes", "--keep-artifacts")
	l.assertSnapshot(t, "edge-1", bare, artifactCache)
	plan := l.run(t, 0, "plan", "--host", "edge-1")
	assert.Zero(t, plan.uploads("edge-1"))
	received := func() (bytes int) {
		_, err := fmt.Sscan(l.sh(t, "edge-1", "cat /sys/class/net/eth0/statistics/rx_bytes"), &bytes)
		require.NoError(t, err)
		return bytes
	}
	before := received()
	l.applyAsPlanned(t, plan, "--host", "edge-1")
	assert.Less(t, received()-before, 5_000_000)
}

// checkForgetting takes both workers out of the cluster without their hosts, and brings them back.
func checkForgetting(t *testing.T, l *lab) {
	defer l.edit(t)
	const closeSSH = " INPUT -p tcp --dport 22 -j DROP"
	l.sh(t, "edge-1", "iptables -I"+closeSSH)
	alive := l.run(t, 1, "reset", "--host", "edge-1", "--yes", "--forget-unreachable", "--connect-timeout", "1s", "--ready-timeout", "3s")
	assert.Contains(t, alive.host("edge-1").Error, "its Node is Ready, so it is not forgotten")
	l.sh(t, "edge-1", "iptables -D"+closeSSH)

	l.do(t, "cut", "edge-1")
	l.do(t, "cut", "cloud-1")
	assert.Contains(t, l.run(t, 2, "reset", "--node", "edge-1", "--yes").summary.Error, "the inventory lists edge-1")

	// One has no name, and the other is not listed at all.
	l.edit(t, "{name: edge-1, address: 10.77.2.11}", "10.77.2.11", "  cloud:\n    - {name: cloud-1, address: 10.77.1.11}\n", "")
	reset := []string{"reset", "--group", "edge", "--yes", "--connect-timeout", "1s"}
	l.run(t, 3, reset...)
	require.Len(t, l.nodes(t), 3)
	assert.Contains(t, l.run(t, 1, append(reset, "--forget-unreachable")...).host("10.77.2.11").Error, "does not tell which Node", "a Ready one may be another site's")
	l.kubectl(t, `patch node edge-1 --subresource status -p '{"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}'`) // sooner than the controller
	forgotten := l.run(t, 0, append(reset, "--forget-unreachable", "--node", "cloud-1")...)
	assert.Equal(t, all("changed", "10.77.2.11", "cloud-1"), forgotten.results())
	l.requireNodes(t, "master-1")
	assert.Equal(t, all("ok", "cloud-1"), l.run(t, 0, "reset", "--node", "cloud-1", "--yes").results())

	l.edit(t)
	l.do(t, "heal", "edge-1")
	l.do(t, "heal", "cloud-1")
	assert.Contains(t, l.run(t, 1, "plan").host("cloud-1").Error, "stays out")
	l.run(t, 0, "reset", "--group", "cloud,edge", "--yes", "--keep-artifacts")
	l.planned(t)
	l.requireNodes(t, "master-1", "cloud-1", "edge-1")
}

// byKubeadm sets a node up as kubeadm's documentation does, from the programs in /var/tmp.
const byKubeadm = `
install /var/tmp/kubeadm /var/tmp/kubelet /usr/bin
for image in /var/tmp/*.tar*; do ctr -n k8s.io images import "$image"; done
ctr -n k8s.io images tag "$(ctr -n k8s.io images list -q | grep /pause:)" registry.k8s.io/pause:3.8
cat >/usr/lib/systemd/system/kubelet.service <<'UNIT'
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf \
	--config=/var/lib/kubelet/config.yaml --cgroup-driver=cgroupfs --eviction-hard= $KUBELET_KUBEADM_ARGS
Restart=always
[Install]
WantedBy=multi-user.target
UNIT
systemctl enable --quiet kubelet
echo '10.77.0.11 lab.yurtfleet.internal' >>/etc/hosts`

// checkForeign has plain kubeadm join cloud-1, which yurtfleet then touches only when told to.
func checkForeign(t *testing.T, l *lab) {
	t.Log("a node of ours that has been given another cluster's CA")
	l.sh(t, "cloud-1", "cd /etc/kubernetes/pki; cp ca.crt /var/tmp/ca.crt; kubeadm init phase certs ca --cert-dir /var/tmp/other --kubernetes-version 1.34.3; cp /var/tmp/other/ca.crt .")
	assert.Contains(t, l.run(t, 1, "apply", "--host", "cloud-1").host("cloud-1").Error, "another cluster")
	assert.Contains(t, l.run(t, 1, "reset", "--host", "cloud-1", "--yes").host("cloud-1").Error, "--wipe-foreign")
	l.sh(t, "cloud-1", "cmp /var/tmp/other/ca.crt /etc/kubernetes/pki/ca.crt; cp /var/tmp/ca.crt /etc/kubernetes/pki")

	l.run(t, 0, "reset", "--host", "cloud-1", "--yes")
	l.giveContainerd(t, "cloud-1")
	succeed(t, l.command(t.Context(), "run", "sh", "-ec", `cd "$0"; cp bundle/binary/kube[al]*/*/amd64/* hosts/cloud-1/var/tmp
		for name in pause kube-proxy; do cp bundle/image/*+$name/*/amd64/image.tar hosts/cloud-1/var/tmp/$name.tar; done`, l.dir))
	l.sh(t, "cloud-1", byKubeadm)
	l.sh(t, "cloud-1", l.sh(t, "master-1", "kubeadm token create --ttl 5m --print-join-command")+" --ignore-preflight-errors all")
	l.sh(t, "master-1", `kubeadm token list -o jsonpath='{.token}{"\n"}' | xargs kubeadm token delete`)
	l.await(t, "cloud-1", "pgrep kube-proxy")
	l.sh(t, "cloud-1", "mkdir /srv/data /var/lib/kubelet/volume; echo precious >/srv/data/file; mount --bind /srv/data /var/lib/kubelet/volume")

	kubelet := l.sh(t, "cloud-1", "pgrep kubelet")
	assert.Contains(t, l.run(t, 1, "apply", "--host", "cloud-1").host("cloud-1").Error, "--wipe-foreign")
	assert.Contains(t, l.run(t, 1, "reset", "--host", "cloud-1", "--yes").host("cloud-1").Error, "--wipe-foreign")
	assert.Equal(t, kubelet, l.sh(t, "cloud-1", "test ! -e /var/lib/yurtfleet; pgrep kubelet"))

	l.run(t, 0, "reset", "--host", "cloud-1", "--yes", "--wipe-foreign")
	l.requireNodes(t, "master-1", "edge-1")
	assert.Equal(t, "precious", l.sh(t, "cloud-1", `cat /srv/data/file; ctr -n theirs tasks list | grep -q RUNNING
		pgrep -l 'kube|pause' || true; nft list tables | grep kube || true; ls -d /etc/kubernetes /var/lib/kubelet /var/lib/yurtfleet 2>/dev/null || true`))
	l.planned(t, "--host", "cloud-1")
	l.requireNodes(t, "master-1", "cloud-1", "edge-1")
}
