//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestFleet takes one master, one cloud host and two edge hosts through a cluster's life.
func TestFleet(t *testing.T) {
	l := newLab(t)
	l.giveContainerd(t, "edge-2")
	l.sh(t, "edge-2", theirIPTables)
	l.sh(t, "cloud-1", theirSettings)
	l.sh(t, "edge-1", "mkdir /srv/data; echo precious >/srv/data/file")
	bare := l.snapshots(t, fleetHosts()...)
	s := buildFleet(t, l)
	s.run("status", func(t *testing.T) { checkStatus(t, l) })
	s.run("verify", func(t *testing.T) { checkVerify(t, l) }) // while the edge nodes still hold their endpoints
	s.run("an unready pod gets no traffic", func(t *testing.T) { checkUnreadyPod(t, l) })
	s.run("no EndpointSlice crashes a hub", func(t *testing.T) { checkSlices(t, l) })
	s.run("a stolen box is only that box", func(t *testing.T) { checkStolenBox(t, l) })
	s.run("kubeconfig and tunnel", func(t *testing.T) { checkAccess(t, l) })
	s.run("refusals change nothing", func(t *testing.T) { checkRefusals(t, l) })
	s.run("a pool is made although the webhook refuses at first", func(t *testing.T) { checkLateWebhook(t, l) })
	s.run("apply follows the inventory", func(t *testing.T) { checkChanges(t, l) })

	s.run("reset takes the edge hosts out, and disturbs no other", func(t *testing.T) {
		l.sh(t, "edge-1", `mkdir /var/lib/kubelet/volume; mount --bind /srv/data /var/lib/kubelet/volume`)
		running := l.processes(t, "master-1", "cloud-1")
		assert.Equal(t, all("changed", "edge-1", "edge-2"), l.run(t, 0, "reset", "--group", "edge", "--yes").results())
		l.requireNodes(t, "master-1", "cloud-1")
		assert.Equal(t, "pod/web-cloud-1", l.kubectl(t, "get pods -o name"))
		assert.Equal(t, running, l.processes(t, "master-1", "cloud-1"))
		assert.Equal(t, "precious", l.sh(t, "edge-1", "cat /srv/data/file; test ! -e /var/lib/yurtfleet"))
		for _, host := range []string{"edge-1", "edge-2"} {
			l.assertSnapshot(t, host, bare[host])
		}
		l.assertLogin(t, "edge-2")
		assert.Equal(t, all("ok", "edge-1", "edge-2"), l.run(t, 0, "reset", "--group", "edge", "--yes").results())
	})
	s.run("a failing host is rolled back alone", func(t *testing.T) {
		l.sh(t, "edge-1", "systemd-run --quiet --unit squatter --socket-property ListenStream=10250 true")
		// Another cluster's hub was here.
		l.sh(t, "edge-2", "mkdir -p /var/lib/yurthub/pki; echo stale >/var/lib/yurthub/pki/yurthub-server-current.pem")
		assert.Equal(t, []string{"Port-10250"}, findings(l.run(t, 1, "join", "--host", "edge-1").host("edge-1").Error))
		// A fault that comes after preflight is for kubeadm to find.
		l.sh(t, "edge-1", `systemctl stop squatter.socket
			systemd-run --quiet --unit latecomer --path-property PathExists=/usr/local/bin/kubelet --property RemainAfterExit=yes \
				systemd-run --quiet --unit late-squatter --socket-property ListenStream=10250 true`)
		joined := l.run(t, 1, "join", "--group", "edge")
		assert.Equal(t, map[string]string{"edge-1": "rolled-back", "edge-2": "changed"}, joined.results())
		assert.Equal(t, "kubeadm-join", joined.host("edge-1").Step)
		assert.Contains(t, joined.host("edge-1").Error, "Port 10250 is in use")
		l.sh(t, "edge-1", "systemctl stop latecomer.path latecomer.service late-squatter.socket")
		l.assertSnapshot(t, "edge-1", bare["edge-1"], artifactCache)
		l.requireNodes(t, "master-1", "cloud-1", "edge-2")
		l.assertNoTokens(t)
	})
	s.run("a stuck runtime fails its host alone", func(t *testing.T) {
		l.sh(t, "edge-2", "systemctl kill --kill-whom main --signal STOP containerd")
		defer l.sh(t, "edge-2", "systemctl kill --kill-whom main --signal CONT containerd")
		stuck := l.run(t, 1, "reset", "--group", "edge", "--yes", "--no-drain")
		assert.Equal(t, map[string]string{"edge-1": "changed", "edge-2": "failed"}, stuck.results())
		assert.Contains(t, stuck.host("edge-2").Error, "did not answer within 10 s")
	})
	s.run("apply brings the edge nodes back", func(t *testing.T) {
		l.run(t, 0, "reset", "--group", "edge", "--yes")
		assert.Equal(t, "stale", l.sh(t, "edge-2", "cat /var/lib/yurthub/pki/*; rm -r /var/lib/yurthub"))
		assert.Equal(t, map[string]string{"master-1": "ok", "cloud-1": "ok", "edge-1": "changed", "edge-2": "changed"}, l.run(t, 0, "apply").results())
		l.requireNodes(t, fleetHosts()...)
		l.kubectl(t, "delete service web-edge-1 web-edge-2")
		l.startWeb(t, "edge-1", "edge-2")
		l.checkPodNetwork(t, workers()...)
	})
	s.run("reset --all, and apply builds a new cluster", func(t *testing.T) {
		oldCA := l.sh(t, "master-1", "cat /etc/kubernetes/pki/ca.crt")
		l.do(t, "cut", "edge-2")
		// A stuck runtime that we installed goes all the same.
		l.sh(t, "edge-1", "systemctl kill --kill-whom main --signal STOP containerd")
		assert.Equal(t, "unreachable", l.run(t, 3, "reset", "--all", "--yes", "--connect-timeout", "2s").results()["edge-2"])
		l.do(t, "heal", "edge-2")
		for _, host := range fleetHosts()[:3] {
			l.assertSnapshot(t, host, bare[host])
		}

		// The host that missed the reset is not stranded, taken over, nor wiped, unasked.
		assert.Contains(t, l.run(t, 2, "apply").summary.Error, "would strand them: edge-2")
		l.edit(t, "    - {name: edge-2", "    # - {name: edge-2")
		l.run(t, 0, "apply")
		l.edit(t)
		assert.Contains(t, l.run(t, 1, "apply").host("edge-2").Error, "another cluster")
		assert.Contains(t, l.run(t, 1, "reset", "--host", "edge-2", "--yes").host("edge-2").Error, "--wipe-foreign")
		l.run(t, 0, "reset", "--host", "edge-2", "--yes", "--wipe-foreign")
		l.run(t, 0, "apply")
		l.requireNodes(t, fleetHosts()...)
		assert.NotEqual(t, oldCA, l.sh(t, "master-1", "cat /etc/kubernetes/pki/ca.crt"))
		assert.Empty(t, l.kubectl(t, "get pods -o name"))
	})
}

func checkStatus(t *testing.T, l *lab) {
	assert.Equal(t, all("ok", fleetHosts()...), l.run(t, 0, "status").results())

	l.sh(t, "cloud-1", "systemctl stop kubelet")
	assert.Contains(t, l.run(t, 1, "status").host("cloud-1").Error, "kubelet is not running")
	assert.Equal(t, "changed", l.run(t, 0, "apply").results()["cloud-1"])

	l.edit(t, "    - {name: edge-2", "    # - {name: edge-2")
	defer l.edit(t)
	unlisted := l.run(t, 0, "status").summary.Unlisted
	require.Len(t, unlisted, 1)
	assert.Equal(t, "edge-2", unlisted[0].Name)
}

func checkAccess(t *testing.T, l *lab) {
	getMaster := []string{l.localKubectl(), "--cache-dir", t.TempDir(), "get", "node", "master-1", "-o", "name"}

	exported := filepath.Join(l.dir, "admin.conf")
	require.NoError(t, os.WriteFile(exported, []byte(succeed(t, l.yurtfleet(t, "kubeconfig"))), 0o600))
	assert.Equal(t, "node/master-1", succeed(t, l.command(t.Context(), "run", append(getMaster, "--kubeconfig", exported)...)))

	// With it, the masters need not be listed.
	l.edit(t, "  name: lab", "  kubeconfig: ./admin.conf", masterEntry, "")
	assert.Equal(t, all("ok", workers()...), l.run(t, 0, "apply").results())
	l.edit(t)

	// From here on the API's port is closed to the workstation, whose proxy leads nowhere.
	l.sh(t, "master-1", "iptables -I INPUT -s 10.77.0.1 -p tcp --dport 6443 -j REJECT")
	defer l.sh(t, "master-1", "iptables -D INPUT -s 10.77.0.1 -p tcp --dport 6443 -j REJECT")
	t.Setenv("HTTPS_PROXY", "http://127.0.0.1:9")
	assert.Equal(t, "node/master-1", succeed(t, l.yurtfleet(t, append([]string{"tunnel", "--"}, getMaster...)...)))
	l.run(t, 0, "status")

	failing := l.yurtfleet(t, "tunnel", "--", "sh", "-c", `echo "$KUBECONFIG"; exit 7`)
	path, _ := failing.Output() // the status is checked below
	assert.Equal(t, 7, failing.ProcessState.ExitCode())
	require.NotEmpty(t, path)
	assert.NoFileExists(t, strings.TrimSpace(string(path)))
}

func checkRefusals(t *testing.T, l *lab) {
	running := l.processes(t, fleetHosts()...)
	defer l.edit(t)

	assert.Contains(t, l.run(t, 2, "reset", "--group", "master", "--yes").summary.Error, "--all")

	l.edit(t, "kubernetes: 1.34.3", "kubernetes: 1.33.4")
	assert.Contains(t, l.run(t, 2, "apply").summary.Error, "the cluster runs with 1.34.3")

	l.edit(t, "10.77.2.11", "swapped", "10.77.2.12", "10.77.2.11", "swapped", "10.77.2.12")
	swapped := l.run(t, 1, "reset", "--host", "edge-1", "--yes")
	assert.Contains(t, swapped.host("edge-1").Error, "is the node edge-2")

	assert.Equal(t, running, l.processes(t, fleetHosts()...))
	l.requireNodes(t, fleetHosts()...)
}

func checkChanges(t *testing.T, l *lab) {
	l.kubectl(t, "label node edge-1 theirs=kept")
	l.kubectl(t, "delete node cloud-1")
	l.sh(t, "cloud-1", "printf damaged | dd of=/usr/local/bin/crictl conv=notrunc status=none")
	l.keepEdit(t, `pool: berlin, labels: {screen: touch}, taints: ["slow=disk:PreferNoSchedule"],`, "autonomy: 36h,")
	assert.Equal(t, map[string]string{"master-1": "ok", "cloud-1": "changed", "edge-1": "changed", "edge-2": "ok"}, l.run(t, 0, "apply").results())

	l.requireNodes(t, fleetHosts()...)
	l.sh(t, "cloud-1", "crictl --version")
	edge := l.nodes(t)["edge-1"]
	assert.Equal(t, "kept", edge.Labels["theirs"])
	assert.NotContains(t, edge.Labels, "screen")
	assert.Empty(t, taintsOf(edge))
	if l.hasOpenYurt() {
		assert.Subset(t, edge.Labels, map[string]string{poolLabel: "edge", edgeLabel: "true"})
		assert.Equal(t, "36h0m0s", edge.Annotations["node.openyurt.io/autonomy-duration"])
		assert.Contains(t, l.sh(t, "edge-1", "ps -ww -o args= -C yurthub"), "--nodepool-name=edge ")
		assert.Empty(t, l.kubectl(t, "get jobs -A -o name"))
	}
	assert.Equal(t, "web-edge-1", l.fetch(t, "cloud-1", "http://web-edge-1.default.svc.cluster.local/"))
}

func checkLateWebhook(t *testing.T, l *lab) {
	l.requireOpenYurt(t)
	const setPort = `-n kube-system patch service yurt-manager-webhook-service --type json -p '[{"op": "replace", "path": "/spec/ports/0/targetPort", "value": %d}]'`
	l.kubectl(t, fmt.Sprintf(setPort, 9))
	// A restart closes the API server's open connections to the webhook.
	l.kubectl(t, "-n kube-system delete pod -l app.kubernetes.io/name=yurt-manager")
	l.edit(t, "  berlin:", "  paris: {}\n  berlin:", "name: edge-2,", "name: edge-2, pool: paris,")
	defer l.edit(t)
	output, status := l.interfere(t, "waiting", "create-pools", []string{"apply", "--group", "master"}, func(*os.Process) {
		l.kubectl(t, fmt.Sprintf(setPort, 10273))
	})
	require.Equal(t, 0, status, output)
	assert.NotContains(t, output, `"error"`)
	assert.Equal(t, "Edge", l.kubectl(t, "get nodepool paris -o jsonpath={.spec.type}"))
}
