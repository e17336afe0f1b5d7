//go:build linux && long

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/test/released"
)

// newSiteBehindNAT has Flannel, Raven and one site. Its router translates 203.0.113.N to master-N,
// which does not have that address, and lets nobody reach Raven at a master's own.
func newSiteBehindNAT(t *testing.T, upArgs ...string) *lab {
	requireFlannel(t)
	l := newLab(t, append(upArgs, "--cni", "flannel", "--sites", "1", "--cloud", "0")...)
	if !strings.Contains(l.pristine, "raven: true") {
		t.Skip("needs OpenYurt's and Raven's files, which no package provides: set YURTFLEET_OPENYURT_DIR and YURTFLEET_RAVEN_DIR")
	}
	l.sh(t, "site-1", `for n in 1 2; do iptables -t nat -A PREROUTING -d 203.0.113.$n -j DNAT --to-destination 10.77.0.1$n; done`)
	return l
}

func (l *lab) closeRavensOwnAddresses(t *testing.T) {
	l.sh(t, "site-1", "iptables -t mangle -A PREROUTING -d 10.77.0.0/24 -p tcp --dport 10262 -j DROP")
}

// edgeLogs is a script for a master, which asks its own API server for the log of a pod on edge-1.
const edgeLogs = "timeout 10 " + kubectl + "-n kube-system logs $(" + kubectl + "-n kube-system get pods -l k8s-app=kube-proxy --field-selector spec.nodeName=edge-1 -o name) | grep -q ."

// TestCharts is about what the charts and manifests of a new cluster run. master-2 and edge-2 stay bare at first.
func TestCharts(t *testing.T) {
	l := newSiteBehindNAT(t, "--masters", "2", "--edge", "2")
	const built = "--host=master-1,edge-1"
	l.run(t, 0, "apply", built)

	t.Run("preflight knows every port that is listened on", func(t *testing.T) {
		ports := map[string][]listener{"master-2": l.fixedListeners(t, "master-1"), "edge-2": l.fixedListeners(t, "edge-1")}
		for bare, listeners := range ports {
			l.occupy(t, bare, listeners...)
		}
		plan := l.run(t, 1, "plan")
		for bare, listeners := range ports {
			for _, one := range listeners {
				assert.Contains(t, plan.host(bare).Error, fmt.Sprintf("port %d/%s,", one.address.Port(), one.protocol), "%s: %s", bare, one.process)
			}
			assert.NotContains(t, plan.host(bare).Error, "Port-8081")
		}
	})
	t.Run("Flannel's health is on loopback", func(t *testing.T) {
		assert.Equal(t, "127.0.0.1:10252", l.sh(t, "edge-1", `ss -Hltnp | awk '/flanneld/ { print $4 }'`))
	})
	t.Run("pods that may be behind a hub list before they watch", func(t *testing.T) {
		assert.ElementsMatch(t, []string{"kube-proxy"}, l.streamingLists(t, "--field-selector spec.nodeName=edge-1"))
		assert.Empty(t, l.streamingLists(t, "-l k8s-app=kube-dns"))
		assert.Empty(t, l.streamingLists(t, "-l app.kubernetes.io/name=yurt-manager"))
	})
	t.Run("yurt-manager takes values", func(t *testing.T) { checkManagerValues(t, l, built) })

	s := &steps{t: t}
	s.run("Raven follows a master to a publicAddress", func(t *testing.T) {
		l.closeRavensOwnAddresses(t)
		l.keepEdit(t, "name: master-1,", "name: master-1, publicAddress: 203.0.113.1,")
		l.run(t, 0, "apply", built, "--ready-timeout", "2m")
		l.sh(t, "master-1", edgeLogs)
		l.run(t, 0, "plan", built, "--exit-code")
	})
	s.run("and a new master, whose publicAddress is a name", func(t *testing.T) {
		const entry = "203.0.113.2 master-2.test"
		l.put(t, "etc-hosts", "127.0.0.1 localhost\n"+entry+"\n")
		l.sh(t, "edge-1", "echo "+entry+" >>/etc/hosts")
		l.keepEdit(t, "name: master-2,", "name: master-2, publicAddress: master-2.test,")
		knowingTheName := func(args ...string) {
			succeed(t, l.command(t.Context(), "run", slices.Concat([]string{
				"--", "unshare", "--mount", "sh", "-ec", `mount --bind "$0" /etc/hosts; exec "$@"`, filepath.Join(l.dir, "etc-hosts"),
				filepath.Join(l.bin, "yurtfleet"), "-i", l.inventory(), "--exclude", "edge-2",
			}, args)...))
		}
		knowingTheName("apply")
		l.await(t, "master-1", edgeLogs)
		l.await(t, "master-2", edgeLogs)
		knowingTheName("plan", "--exit-code")
	})
}

// TestChartsOfARelease takes over from the first release, while edge-2 is offline. edge-3 stays bare.
func TestChartsOfARelease(t *testing.T) {
	l := newSiteBehindNAT(t, "--edge", "3")
	l.closeRavensOwnAddresses(t)
	l.keepEdit(t, "name: master-1,", "name: master-1, publicAddress: 203.0.113.1,")
	const built = "--exclude=edge-3"
	first := l.command(t.Context(), "run", "--", buildRelease(t, released.First), "-i", l.inventory(), "-o", "json", "apply", built)
	follow(t, first, func(e event) bool { return e.Type == "step-started" && e.Step == "await-raven" }, func(p *os.Process) {
		require.NoError(t, p.Signal(os.Interrupt)) // it would wait in vain
	})
	l.do(t, "cut", "edge-2")
	l.await(t, "master-1", "ss -Hltn | grep :10262") // so Raven has stored a certificate
	require.Error(t, l.console(t, "master-1", edgeLogs).Run())
	const flannelPods = "-n kube-flannel get pods -o jsonpath={.items[*].metadata.uid}"
	flannel := l.kubectl(t, flannelPods)

	l.occupy(t, "edge-3", listener{protocol: "tcp", address: netip.MustParseAddrPort("0.0.0.0:8081")}, listener{protocol: "tcp", address: netip.MustParseAddrPort("0.0.0.0:10252")})
	refusal := l.run(t, 1, "plan", "--host", "edge-3").host("edge-3").Error
	assert.Contains(t, refusal, "[Port-8081]")
	assert.NotContains(t, refusal, "[Port-10252]")

	l.keepEdit(t, "  raven: true\n", "  raven: true\n  yurtManager: {values: {log: {level: 2}}}\n")
	confined := l.run(t, 3, "apply", built, "--connect-timeout", "5s")
	assert.Equal(t, "unreachable", confined.host("edge-2").Result)
	l.sh(t, "master-1", edgeLogs)
	const onEdge = "--field-selector spec.nodeName=edge-1"
	assert.Contains(t, confined.output, "install-edge-dns has a change, but")
	assert.Contains(t, l.streamingLists(t, onEdge), "coredns")

	t.Log("a run without a selection brings edge DNS along")
	l.keepEdit(t, "- {name: edge-3,", "# {name: edge-3,")
	assert.Equal(t, "unreachable", l.run(t, 3, "apply", "--connect-timeout", "5s").host("edge-2").Result)
	assert.Equal(t, flannel, l.kubectl(t, flannelPods))
	assert.ElementsMatch(t, []string{"kube-proxy", "kube-flannel"}, l.streamingLists(t, onEdge))
	assert.Contains(t, l.managerContainer(t).Args, "--v=2")
	l.run(t, 0, "plan", "--host", "master-1,edge-1", "--exit-code")

	t.Log("an upgrade keeps yurt-manager's values")
	l.keepEdit(t, "bundle: ./bundle", "bundle: "+nextReleases(t, filepath.Join(l.dir, "bundle")), "openyurt: 1.7.0", "openyurt: 1.7.1", "  containerd:\n", "  containerd:\n    version: 1.7.99\n")
	l.run(t, 0, "apply", "--host", "master-1")
	manager := l.managerContainer(t)
	assert.Contains(t, manager.Image, "1.7.1")
	assert.Contains(t, manager.Args, "--v=2")
}

func checkManagerValues(t *testing.T, l *lab, selection string) {
	defer l.edit(t)
	give := func(values string) {
		l.edit(t, "  raven: true\n", "  raven: true\n  yurtManager: {values: "+values+"}\n")
	}
	assertRuns := func(level, memory string) {
		t.Helper()
		manager := l.managerContainer(t)
		assert.Subset(t, manager.Args, []string{level, "--disable-independent-webhooks=endpoints,endpointslice"})
		assert.Equal(t, memory, manager.Resources.Limits.Memory().String())
		l.await(t, "master-1", kubectl+"annotate --dry-run=server nodepool site-1 through=webhooks")
		l.await(t, "master-1", "hooks=$("+kubectl+"get mutatingwebhookconfigurations -o jsonpath={..webhooks[*].name}); echo $hooks | grep nodepool | grep -v endpoint")
	}
	t.Log("values that it does not start with are rolled back")
	give("{extraArgs: [--no-such-flag]}")
	assert.Contains(t, l.run(t, 1, "apply", selection, "--ready-timeout", "10s").output, "the release is back at what it was")
	assertRuns("--v=4", "1Gi")
	l.edit(t)
	l.planned(t, selection) // which leaves the pod as it is
	assertRuns("--v=4", "1Gi")

	t.Log("others are planned and applied")
	give("{log: {level: 2}, resources: {limits: {memory: 2Gi}}}")
	plan := l.run(t, 0, "plan", selection)
	assert.Contains(t, plan.output, "+    memory: 2Gi")
	l.applyAsPlanned(t, plan, selection)
	assertRuns("--v=2", "2Gi")
	l.run(t, 0, "plan", selection, "--exit-code")

	t.Log("only apply takes them away")
	l.edit(t)
	l.run(t, 0, "join", "--host", "edge-1")
	assertRuns("--v=2", "2Gi")
	l.planned(t, selection)
	assertRuns("--v=4", "1Gi")
}

func (l *lab) managerContainer(t *testing.T) (container corev1.Container) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(l.kubectl(t, "-n kube-system get deployment yurt-manager -o jsonpath='{.spec.template.spec.containers[0]}'")), &container))
	return container
}

// streamingLists names the selected pods' containers that leave client-go free to watch without a list.
func (l *lab) streamingLists(t *testing.T, selector string) (names []string) {
	t.Helper()
	var pods corev1.PodList
	require.NoError(t, json.Unmarshal([]byte(l.kubectl(t, "get pods -A -o json "+selector)), &pods))
	require.NotEmpty(t, pods.Items)
	for _, pod := range pods.Items {
		for _, container := range pod.Spec.Containers {
			if pod.DeletionTimestamp == nil && !slices.Contains(container.Env, corev1.EnvVar{Name: "KUBE_FEATURE_WatchListClient", Value: "false"}) {
				names = append(names, container.Name)
			}
		}
	}
	return names
}

type listener struct {
	protocol, process string
	address           netip.AddrPort
}

// fixedListeners lists one socket for each port that a node needs to itself.
func (l *lab) fixedListeners(t *testing.T, host string) (listeners []listener) {
	t.Helper()
	table := l.sh(t, host, "ss -Hltnup")
	t.Logf("%s:\n%s", host, table)
	firstEphemeral, err := strconv.Atoi(l.sh(t, host, "cut -f1 /proc/sys/net/ipv4/ip_local_port_range"))
	require.NoError(t, err)
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		address, err := netip.ParseAddrPort(strings.Replace(fields[4], "*", "0.0.0.0", 1))
		require.NoError(t, err, line)
		one := listener{protocol: fields[0], address: address, process: strings.Join(fields[6:], " ")}
		switch {
		case address.Port() == 22:
		case address.Port() == 53: // each at an address that is ours alone, beside the host's own resolver
			assert.Contains(t, []string{"10.96.0.10", "127.0.0.153"}, address.Addr().String())
		case strings.Contains(one.process, `"containerd"`) && address.Addr().IsLoopback() && int(address.Port()) >= firstEphemeral: // any that is free
		case !slices.ContainsFunc(listeners, func(other listener) bool {
			return other.protocol == one.protocol && other.address.Port() == address.Port()
		}):
			listeners = append(listeners, one)
		}
	}
	return listeners
}

// occupy has systemd hold those ports on a host, until the test ends.
func (l *lab) occupy(t *testing.T, host string, listeners ...listener) {
	t.Helper()
	script := "systemd-run --quiet --unit squatter"
	for _, one := range listeners {
		script += fmt.Sprintf(" --socket-property %s=0.0.0.0:%d", map[string]string{"tcp": "ListenStream", "udp": "ListenDatagram"}[one.protocol], one.address.Port())
	}
	l.sh(t, host, script+" sleep infinity")
	t.Cleanup(func() {
		succeed(t, l.command(context.Background(), "console", host, "--", "systemctl", "stop", "squatter.socket"))
	})
}
