//go:build linux

package e2e

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	testlab "github.com/yurtfleet/yurtfleet/test/lab"
)

func edgeHosts(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("edge-%d", i+1))
	}
	return names
}

// shopsFile is too large to travel inside a script, and so is uploaded as an artifact would be.
const shopsFile = "shop.bin"

// checkSite builds a cluster from a bundle of one file, with a site of some hosts. Two more come later.
func checkSite(t *testing.T, size int) {
	l := newLab(t, "--cloud", "1", "--edge", strconv.Itoa(size+1))
	tills, late := edgeHosts(size), edgeHosts(size + 1)[size]
	selectTills := "--exclude=cloud-1," + late
	private := strings.Repeat("\x00private", 1<<15)
	require.NoError(t, os.WriteFile(filepath.Join(l.dir, shopsFile), []byte(private), 0o600))
	l.keepEdit(t, "hosts:", "pools:\n  edge: {site: shop, files: [{path: /etc/shop.bin, source: "+shopsFile+"}]}\nhosts:",
		"name: cloud-1,", "name: cloud-1, site: shop, arch: arm64,")
	s := &steps{t: t}
	s.run("a bundle is made, and refused once it is damaged", func(t *testing.T) { checkBundle(t, l) })
	var payload int64
	s.run("all hosts together cost the uplink one payload", func(t *testing.T) {
		l.run(t, 0, "init")
		payload = compressedPayload(t, l.oneFile())
		sent := l.sentAsPlanned(t, tills, selectTills, func() {
			joined := l.run(t, 0, "join", selectTills)
			assert.Equal(t, all("changed", tills...), joined.results())
			assert.NotContains(t, joined.output, `"warning"`)
		})
		t.Logf("%d bytes for a payload of %d: %.3f times", sent, payload, float64(sent)/float64(payload))
		assert.LessOrEqual(t, sent, payload*5/4)
		l.requireNodes(t, append(tills, "master-1")...)
		l.assertNothingServes(t, tills...)
	})
	s.run("nothing to do costs one connection, and writes nothing", func(t *testing.T) { checkIdleApply(t, l, selectTills, tills[:2]) })
	s.run("plan knows what a new host costs, alone and beside a node", func(t *testing.T) {
		for _, hosts := range [][]string{{late}, {"edge-1", late}} {
			selection := "--host=" + strings.Join(hosts, ",")
			l.sentAsPlanned(t, hosts, selection, func() { l.run(t, 0, "apply", selection) })
			l.run(t, 0, "reset", "--yes", "--no-drain", "--host", late)
		}
	})
	s.run("a neighbour serves only artifacts, and stops by itself", func(t *testing.T) {
		_, status := l.interfere(t, "step-done", "install-cni-plugins", []string{"apply", "--host", "edge-1," + late}, func(yurtfleet *os.Process) {
			require.NoError(t, yurtfleet.Signal(syscall.SIGSTOP))
			checkServer(t, l, late, fmt.Sprintf("%x", sha256.Sum256([]byte(private))))
			require.NoError(t, yurtfleet.Kill())
		})
		require.Equal(t, -1, status)
		l.await(t, "edge-1", "[ -z \"$("+servingTraces+")\" ]")
	})
	s.run("a new host takes all from a node, and one that gets no answer does without", func(t *testing.T) {
		// The host only says that it is arm64, which is enough to see what it is sent.
		l.sh(t, "cloud-1", `printf '#!/bin/sh\n[ "$1" != -m ] || exec echo aarch64\nexec /usr/bin/uname "$@"\n' | install /dev/stdin /usr/local/sbin/uname`)
		sent := l.sentBy(t, func() { assert.NotContains(t, l.run(t, 0, "apply", "--host", "edge-1,"+late).output, `"warning"`) })
		assert.Less(t, sent, payload/20)

		l.sh(t, "edge-1", "iptables -I INPUT -p tcp --dport 10280 -j DROP")
		l.sh(t, late, "rm /usr/local/bin/crictl /opt/cni/bin/loopback; echo planted >/opt/cni/bin/portmap")
		joined := l.run(t, 0, "apply", "--host", "edge-1,cloud-1,"+late)
		assert.Equal(t, map[string]string{"edge-1": "ok", late: "changed", "cloud-1": "changed"}, joined.results())
		assert.Contains(t, joined.output, "it cannot fetch artifacts from edge-1")
		l.assertNothingServes(t, "edge-1", late, "cloud-1")
	})
	s.run("each host has the files of its role and architecture, and no others", func(t *testing.T) {
		l.assertFiles(t, "master-1", "amd64", "yurthub")
		l.assertFiles(t, late, "amd64", mastersOnly()...)
		l.assertFiles(t, "cloud-1", "arm64", mastersOnly()...)
		assert.Contains(t, l.sh(t, late, "ctr -n k8s.io images list | grep kube-proxy"), "io.cri-containerd.pinned=pinned")
	})
}

func (l *lab) dialer(t testing.TB, address string) func() (net.Conn, error) {
	return func() (net.Conn, error) { return testlab.Dial(t.Context(), l.dir, address) }
}

// sentBy counts all that leaves the workstation meanwhile, headers and the API's traffic too.
func (l *lab) sentBy(t *testing.T, work func()) int64 {
	t.Helper()
	count := func() int64 {
		sent, err := strconv.ParseInt(l.onWorkstation(t, `awk '$1 == "lab0:" { print $10 }' /proc/net/dev`), 10, 64)
		require.NoError(t, err)
		return sent
	}
	before := count()
	work()
	return count() - before
}

// sentAsPlanned is sentBy for work on the selected hosts of the site. What reaches them by SSH must be within a tenth of what plan has said.
func (l *lab) sentAsPlanned(t *testing.T, hosts []string, selection string, work func()) int64 {
	t.Helper()
	const counter = "INPUT -s 10.77.0.1 -p tcp --dport 22 -m comment --comment uplink"
	uplinks := l.run(t, 0, "plan", selection).summary.Uplinks
	i := slices.IndexFunc(uplinks, func(u plannedUplink) bool { return u.Site == "shop" })
	require.GreaterOrEqual(t, i, 0)
	require.Equal(t, hosts, uplinks[i].Hosts)
	for _, host := range hosts {
		l.sh(t, host, "iptables -I "+counter)
	}
	sent := l.sentBy(t, work)
	var arrived int64
	for _, host := range hosts {
		bytes, err := strconv.ParseInt(l.sh(t, host, `iptables -nvxL INPUT | awk '/uplink/ { print $2 }'; iptables -D `+counter), 10, 64)
		require.NoError(t, err)
		t.Logf("%s got %d bytes", host, bytes)
		arrived += bytes
	}
	t.Logf("plan said %d bytes, and the site got %d: %.3f times", uplinks[i].Bytes, arrived, float64(arrived)/float64(uplinks[i].Bytes))
	assert.InEpsilon(t, arrived, uplinks[i].Bytes, 0.1)
	return sent
}

type byteCount int64

func (c *byteCount) Write(p []byte) (int, error) {
	*c += byteCount(len(p))
	return len(p), nil
}

// compressedPayload is what a bare edge host needs, as one gzip stream.
func compressedPayload(t *testing.T, bundle string) int64 {
	var size byteCount
	zipped, err := gzip.NewWriterLevel(&size, 6)
	require.NoError(t, err)
	for _, file := range filesOfBundle(t, bundle, "amd64", mastersOnly()...) {
		content, err := file.Read()
		require.NoError(t, err)
		_, err = zipped.Write(content)
		require.NoError(t, err)
	}
	require.NoError(t, zipped.Close())
	return int64(size)
}

const servingTraces = `systemctl list-units --all --no-legend 'yurtfleet-site*'; pgrep -a systemd-socket- || true
	ls -d /var/lib/yurtfleet/offered /run/yurtfleet-site /var/lib/yurtfleet/artifacts/.yurtfleet* 2>/dev/null || true`

func (l *lab) assertNothingServes(t *testing.T, hosts ...string) {
	t.Helper()
	for _, host := range hosts {
		assert.Empty(t, l.sh(t, host, servingTraces), host)
	}
}

func checkServer(t *testing.T, l *lab, receiver, privateDigest string) {
	ask := func(path string) (status int, digest string) {
		conn, err := l.dialer(t, "10.77.2.11:10280")()
		require.NoError(t, err)
		defer conn.Close()
		fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: any\r\n\r\n", path)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return response.StatusCode, fmt.Sprintf("%x", sha256.Sum256(body))
	}
	plugin := l.sh(t, "edge-1", "sha256sum </opt/cni/bin/bridge | cut -c 1-64")
	status, digest := ask("/" + plugin)
	assert.Equal(t, http.StatusOK, status)
	assert.Equal(t, plugin, digest)
	for _, path := range []string{"/", "/" + privateDigest, "/server.sh", "/../../etc/passwd", "/" + plugin + "/../keeper.sh"} {
		status, _ := ask(path)
		assert.Equal(t, http.StatusNotFound, status, path)
	}
	assert.Equal(t, "nobody", l.sh(t, "edge-1", "ps -o user= -p $(pgrep systemd-socket-) | sort -u"))
	assert.Equal(t, privateDigest, l.sh(t, receiver, "sha256sum </etc/shop.bin | cut -c 1-64"))
}

// checkIdleApply has the API refuse the administrator's every write, which would fail the run.
func checkIdleApply(t *testing.T, l *lab, selection string, watched []string) {
	const readOnly = `{"apiVersion": "v1", "kind": "List", "items": [
{"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicy", "metadata": {"name": "read-only"}, "spec": {
	"matchConstraints": {"resourceRules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*/*"]}]},
	"validations": [{"message": "read-only", "expression": "request.userInfo.username != 'kubernetes-admin'"}]}},
{"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": "read-only"},
	"spec": {"policyName": "read-only", "validationActions": ["Deny"]}}]}`
	const probe = kubectl + "create configmap --dry-run=server probe"
	l.kubectl(t, "create -f - <<'POLICY'\n"+readOnly+"\nPOLICY")
	l.await(t, "master-1", probe+" 2>&1 | grep -q read-only")
	for _, host := range watched {
		l.sh(t, host, "echo LogLevel VERBOSE >/etc/ssh/sshd_config.d/00-log.conf; systemctl restart ssh; touch /tmp/before")
	}
	for host, result := range l.run(t, 0, "apply", selection).results() {
		assert.Equal(t, "ok", result, host)
	}
	for _, host := range watched {
		log := l.await(t, host, `journalctl --sync; log=$(journalctl --invocation=0 --unit ssh --output cat); case $log in *'session closed'*) echo "$log" ;; *) exit 1 ;; esac`)
		assert.Equal(t, 1, strings.Count(log, "Connection from"), log)
		assert.Contains(t, []int{1, 2}, strings.Count(log, "Starting session"), log)
		// The hub writes its cache by itself, and the keeper notes each of the hub's heartbeats.
		assert.Empty(t, l.sh(t, host, `find /etc /usr/local /opt /home /root /tmp /var/tmp /var/lib/yurtfleet /run -xdev -cnewer /tmp/before \
			! -path '/etc/kubernetes/cache*' ! -path /run/yurtfleet-keeper/beat \( ! -path '/run/*' -o -path '/run/yurtfleet*' \) ! -path /run
			ls -d /run/yurtfleet* | grep -vx /run/yurtfleet-keeper || true`), host)
	}
	l.kubectl(t, "delete validatingadmissionpolicybinding read-only")
	l.await(t, "master-1", probe)
}
