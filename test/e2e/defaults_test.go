//go:build linux

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
)

// requireFiles skips a test that needs programs which are built by hand.
func requireFiles(t testing.TB, what, variable, name string) {
	t.Helper()
	if _, err := os.Stat(suppliedDir(variable, name)); err != nil && os.Getenv(variable) == "" {
		t.Skipf("needs %s, which no package provides: set %s", what, variable)
	}
}

// newDefaultLab has no bundle. Its inventory asks for the tests' workload, and is otherwise the lab's.
func newDefaultLab(t *testing.T, upArgs ...string) *lab {
	t.Helper()
	requireFlannel(t)
	requireFiles(t, "OpenYurt's files", "YURTFLEET_OPENYURT_DIR", "openyurt")
	requireFiles(t, "the default versions of containerd, runc, the CNI plugins, etcd and CoreDNS", "YURTFLEET_DEFAULTS_DIR", "defaults")
	l := newLab(t, append([]string{"--defaults"}, upArgs...)...)
	l.keepEdit(t, "\nssh:", "\n  images: {extra: [lab.invalid/busybox:1]}\nssh:")
	return l
}

func checkDefaults(t *testing.T, l *lab) {
	want := artifact.Release{Kubernetes: "1.34.3"}.Resolved()
	assert.Equal(t, "containerd://"+want.Containerd, l.nodes(t)["edge-1"].Status.NodeInfo.ContainerRuntimeVersion)
	assert.Contains(t, l.sh(t, "edge-1", "runc --version"), "runc version "+want.Runc)
	assert.Contains(t, l.sh(t, "edge-1", "/opt/cni/bin/bridge 2>&1"), "v"+want.CNI)
	assert.Contains(t, l.kubectl(t, "-n kube-system exec etcd-master-1 -- etcd --version"), "etcd Version: "+strings.TrimSuffix(want.EtcdTag, "-0"))
	assert.Contains(t, l.kubectl(t, "-n kube-system logs deployment/coredns"), "CoreDNS-"+strings.TrimPrefix(want.CoreDNSTag, "v"))
	assert.Contains(t, l.kubectl(t, "-n kube-system logs daemonset/kube-proxy"), "Using iptables Proxier")
	assert.Contains(t, l.sh(t, "edge-1", "ip link; ! command -v iptables"), "flannel.1")
}

func checkOfflineBoot(t *testing.T, l *lab, edge []string) {
	// Since its start, the hub has asked itself for news of the endpoints.
	const hubWatches = `journalctl -o cat _SYSTEMD_INVOCATION_ID="$(systemctl show -P InvocationID yurthub)" | grep -q 'multiplexer-proxy-.* watch endpointslices'`
	const isHolding = "test -e /run/yurtfleet-keeper/held"
	for _, host := range edge {
		l.do(t, "cut", host)
	}
	for _, host := range edge {
		l.await(t, host, isHolding)
		l.do(t, "reboot", host)
	}
	for _, host := range edge {
		l.awaitAnswers(t, host, "web-"+host, "web-"+host)
		l.sh(t, host, isHolding+" && ! "+hubWatches)
		assert.Empty(t, l.sh(t, host, "ip -4 -o address show eth0"), "a network manager gives none to a link without carrier")
	}
	for _, host := range edge {
		l.do(t, "heal", host)
	}
	for _, host := range edge {
		l.await(t, host, hubWatches)
	}
	l.await(t, "master-1", kubectl+"wait --for condition=Ready --timeout 20s nodes --all")
	l.checkPodNetwork(t, edge...)
}
