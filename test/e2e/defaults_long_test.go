//go:build linux && long

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestDefaultPath is what a new user does: stock hosts, no bundle, and no setting that the lab does not force.
func TestDefaultPath(t *testing.T) {
	l := newDefaultLab(t, "--edge", "3", "--profile", "debian", "--profile", "edge-2=ubuntu", "--profile", "edge-3=redhat")
	edge := []string{"edge-1", "edge-2", "edge-3"}
	hosts := append([]string{"master-1", "cloud-1"}, edge...)
	l.put(t, "downloads/docker/config.json", `{"auths": {"ghcr.io": {"username": "someone", "password": "expired"}}}`)
	l.sh(t, "master-1", "systemd-run --quiet --unit theirs --socket-property ListenStream=8081 true")
	bare := l.snapshots(t, hosts...)

	s := &steps{t: t}
	s.run("apply downloads all, and builds the cluster", func(t *testing.T) {
		assert.Equal(t, all("changed", hosts...), l.run(t, 0, "apply").results())
		l.requireNodes(t, hosts...)
		requests, err := os.ReadFile(filepath.Join(l.dir, "downloads/requests.log"))
		require.NoError(t, err)
		for _, server := range []string{"dl.k8s.io", "github.com", "openyurtio.github.io", "flannel-io.github.io", "registry.k8s.io", "index.docker.io", "ghcr.io"} {
			assert.Contains(t, string(requests), `"`+server+"/")
		}
		assert.Equal(t, all("ok", hosts...), l.run(t, 0, "apply").results())
	})
	s.run("it runs the default versions and modes", func(t *testing.T) { checkDefaults(t, l) })
	s.run("verify passes, and pods reach each other", func(t *testing.T) {
		assert.Equal(t, all("ok", hosts...), l.run(t, 0, "verify").results())
		l.startWeb(t, hosts[1:]...)
		l.checkPodNetwork(t, hosts[1:]...)
	})
	s.run("it outlasts a restart of the hosts' network managers and a reload of firewalld", func(t *testing.T) {
		l.sh(t, "edge-1", "systemctl restart systemd-networkd systemd-resolved")
		l.sh(t, "edge-3", "systemctl restart NetworkManager; firewall-cmd --reload")
		l.checkPodNetwork(t, "edge-1", "edge-3")
	})
	s.run("each profile boots offline, with its pod, DNS and Service", func(t *testing.T) { checkOfflineBoot(t, l, edge) })
	s.run("reset is exact", func(t *testing.T) {
		l.run(t, 0, "reset", "--all", "--yes")
		for _, host := range hosts {
			l.assertSnapshot(t, host, bare[host])
		}
	})
}

func TestFlannel(t *testing.T) {
	requireFlannel(t)
	l := newLab(t, "--cni", "flannel")
	l.keepEdit(t, "mode: nftables", "mode: iptables")
	l.giveContainerd(t, "cloud-1")
	l.sh(t, "edge-2", theirNFTables)
	bare := l.snapshots(t, fleetHosts()...)
	s := buildFleet(t, l)
	s.run("Flannel's account changes only its own Node", func(t *testing.T) { checkFlannelsAccount(t, l) })
	s.run("reset removes Flannel's links and rules", func(t *testing.T) {
		require.Contains(t, l.sh(t, "cloud-1", "ip link"), "flannel.1")
		l.run(t, 0, "reset", "--all", "--yes")
		for _, host := range fleetHosts() {
			l.assertSnapshot(t, host, bare[host])
		}
		l.assertLogin(t, "edge-2")
	})
}
