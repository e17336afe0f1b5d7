//go:build linux && long

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func siteHosts() []string { return []string{"edge-1", "edge-2", "edge-3", "edge-4"} }

// newSites has edge-1 and edge-2 in site-1, and the other two at the same addresses in site-2.
func newSites(t *testing.T, upArgs ...string) *lab {
	l := newLab(t, append(upArgs, "--sites", "2")...)
	if !strings.Contains(l.pristine, "raven: true") {
		t.Skip("needs OpenYurt's and Raven's files, which no package provides: set YURTFLEET_OPENYURT_DIR and YURTFLEET_RAVEN_DIR")
	}
	return l
}

func TestEdgeSites(t *testing.T) {
	l := newSites(t)
	hosts := append([]string{"master-1", "cloud-1"}, siteHosts()...)
	bare := l.snapshots(t, hosts...)
	s := buildSites(t, l, hosts)
	s.run("verify finds faults", func(t *testing.T) { checkVerify(t, l) })
	s.run("a stolen box is only that box", func(t *testing.T) {
		checkStolenBox(t, l)
		assert.Equal(t, "open closed", l.sh(t, "cloud-1", `echo $(for port in 10262 10263; do timeout 2 bash -c "</dev/tcp/10.77.0.11/$port" && echo open || echo closed; done)`))
		assert.NotEqual(t, "OPENYURT-RAVEN-AGENT-VPN-PSK", l.kubectl(t, "-n kube-system get secret raven-agent-secret -o go-template='{{index .data \"vpn-connection-psk\" | base64decode}}'"))
		assert.Equal(t, "master-1", l.kubectl(t, "-n kube-system get pods --field-selector spec.serviceAccountName=raven-agent-account -o jsonpath={..spec.nodeName}"))
	})
	s.run("Raven's client follows the kubelet's certificate", func(t *testing.T) {
		const client = crictl + "ps -q --name '^raven-agent$'"
		before := l.sh(t, "edge-3", client)
		l.sh(t, "edge-3", "cd /var/lib/kubelet/pki; cp kubelet-client-current.pem kubelet-client-next.pem; ln -sf $PWD/kubelet-client-next.pem kubelet-client-current.pem")
		l.await(t, "edge-3", client+" | grep -v "+before)
		l.assertReached(t, "edge-3")
	})
	s.run("a site outlives an outage and a power cut", func(t *testing.T) { checkOutage(t, l) })
	s.run("a host follows its lease", func(t *testing.T) { checkLeases(t, l) })
	s.run("hosts that have swapped addresses are not touched", func(t *testing.T) { checkSwap(t, l) })
	s.run("Raven is switched off, and on", func(t *testing.T) {
		l.edit(t, "raven: true", "raven: false")
		l.run(t, 2, "apply", "--group", "edge")
		assert.False(t, l.run(t, 0, "apply").started("master-1", "snapshot-etcd"), "the one from before an upgrade is to stay")
		assert.Empty(t, l.kubectl(t, "get gateways -o name")+l.kubectl(t, "get nodes -l raven.openyurt.io/gateway -o name"))
		assert.NotContains(t, l.kubectl(t, "-n kube-system get daemonsets -o name"), "raven")
		status := l.run(t, 0, "status")
		assert.True(t, status.host("cloud-1").Node.Logs)
		assert.False(t, status.host("edge-1").Node.Logs)
		unreached := l.run(t, 1, "verify", "--host", "edge-1", "--ready-timeout", "15s").host("edge-1")
		assert.Equal(t, "logs exec", unreached.checksOf("failed"))
		assert.Contains(t, unreached.Error, "cluster.raven: true")
		l.edit(t)
		l.run(t, 0, "status") // that Raven is not on yet fails no host
		l.run(t, 0, "apply")
		l.assertReached(t, siteHosts()...)
		l.edit(t, "  raven: true\n", "") // the cluster remembers
		l.run(t, 0, "plan", "--exit-code")
	})
	s.run("reset leaves nothing", func(t *testing.T) {
		l.run(t, 0, "reset", "--all", "--yes")
		for _, host := range hosts {
			l.assertSnapshot(t, host, bare[host])
		}
	})
}

func TestEdgeSitesWithFlannel(t *testing.T) {
	requireFlannel(t)
	l := newSites(t, "--cni", "flannel")
	assert.Contains(t, l.run(t, 0, "validate").output, "Flannel cannot carry traffic between sites")
	s := buildSites(t, l, append([]string{"master-1", "cloud-1"}, siteHosts()...))
	s.run("a site outlives an outage and a power cut", func(t *testing.T) { checkOutage(t, l) })
	s.run("a host follows its lease", func(t *testing.T) { checkLeases(t, l) })
}

func buildSites(t *testing.T, l *lab, hosts []string) *steps {
	s := &steps{t: t}
	s.run("one apply joins all, and verify passes", func(t *testing.T) {
		require.Error(t, l.console(t, "master-1", "timeout 2 bash -c '</dev/tcp/192.168.1.11/22'").Run())
		assert.Equal(t, all("changed", hosts...), l.run(t, 0, "apply").results())
		l.requireNodes(t, hosts...)
		for _, host := range l.run(t, 0, "verify", "--group", "edge").summary.Hosts {
			assert.Equal(t, "pod dns service logs exec cache", host.checksOf("ok"))
		}
		for _, host := range l.run(t, 0, "status").summary.Hosts {
			assert.True(t, host.Node.Logs, host.Name)
		}
		assert.Equal(t, "site-1 edge-1 edge-2,site-2 edge-3 edge-4,yurtfleet.cloud cloud-1 master-1,",
			l.kubectl(t, `get gateways -o jsonpath='{range .items[*]}{.metadata.name} {.status.nodes[*].nodeName},{end}'`))
		l.run(t, 0, "plan", "--exit-code")
	})
	s.run("a Service stays in its pool", func(t *testing.T) {
		// Addresses are given out in turn, and verify has had one: only yurtfleet-ipam keeps these over a boot.
		l.startWeb(t, siteHosts()...)
		l.kubectl(t, "label pods -l pod app=shop")
		l.kubectl(t, "create service clusterip shop --tcp 80:8080")
		l.kubectl(t, "annotate service shop openyurt.io/topologyKeys=openyurt.io/nodepool")
		l.assertReached(t, siteHosts()...)
		l.awaitShop(t, "edge-1", "web-edge-1 web-edge-2")
		l.awaitShop(t, "edge-4", "web-edge-3 web-edge-4")
	})
	s.run("the manual is right about port-forward", func(t *testing.T) { checkPortForward(t, l) })
	return s
}

// checkPortForward fails if the manual claims it for Raven and it does not work, or once it works and the manual does not say so.
func checkPortForward(t *testing.T, l *lab) {
	manual, err := os.ReadFile("../../docs/edge.md")
	require.NoError(t, err)
	isClaimed := regexp.MustCompile(`port-forward.*\| with \[Raven`).Match(manual)
	output := l.sh(t, "master-1", "timeout 5 "+kubectl+"port-forward web-edge-1 18080:8080 2>&1 || true")
	assert.Equal(t, isClaimed, strings.Contains(output, "Forwarding from"), output)
}

// assertReached uses kubectl itself, for logs and exec.
func (l *lab) assertReached(t *testing.T, nodes ...string) {
	t.Helper()
	for _, node := range nodes {
		assert.Equal(t, "web-"+node, l.await(t, "master-1", "timeout 10 "+kubectl+"exec web-"+node+" -- hostname"))
		dns := l.kubectl(t, "-n kube-system get pods -l k8s-app=edge-dns --field-selector spec.nodeName="+node+" -o name")
		l.await(t, "master-1", kubectl+"-n kube-system logs "+dns+" | grep CoreDNS") // which it prints once it has synced
	}
}

// inWebPod needs no API.
func (l *lab) awaitShop(t *testing.T, from, pods string) {
	t.Helper()
	l.awaitAnswers(t, from, "shop", pods)
}

func checkOutage(t *testing.T, l *lab) {
	const identities = "get pods -o jsonpath='{range .items[*]}{.metadata.uid} {.status.podIP},{end}'"
	before := l.kubectl(t, identities)
	l.do(t, "cut", "site-1")
	l.do(t, "cut", "site-2") // whose hosts stay on, with connections that the cloud has given up
	cut := time.Now()
	// As cloud-init does it.
	l.sh(t, "edge-1", "sed -i '/# BEGIN yurtfleet/,/# END yurtfleet/d' /etc/hosts")
	l.do(t, "poweroff", "edge-2")
	l.do(t, "reboot", "edge-1")
	l.do(t, "reboot", "edge-2")
	booted := time.Now()
	l.awaitShop(t, "edge-1", "web-edge-1 web-edge-2")
	l.awaitShop(t, "edge-2", "web-edge-1 web-edge-2")
	t.Logf("the shop served again %.0f s after the boot", time.Since(booted).Seconds())
	l.awaitShop(t, "edge-3", "web-edge-3 web-edge-4")
	assert.Contains(t, l.sh(t, "edge-1", "cat /etc/hosts"), "10.77.0.11 lab.yurtfleet.internal")

	l.await(t, "master-1", kubectl+"wait --for condition=Ready=Unknown nodes "+strings.Join(siteHosts(), " "))
	assert.Equal(t, "unreachable", l.run(t, 3, "verify", "--host", "edge-1,cloud-1", "--connect-timeout", "2s").host("edge-1").Result)
	time.Sleep(time.Until(cut.Add(150 * time.Second))) // by then, the cloud has stopped saying that they are closed
	l.awaitShop(t, "edge-2", "web-edge-1 web-edge-2")
	l.do(t, "heal", "site-1")
	l.do(t, "heal", "site-2")
	healed := time.Now()
	l.await(t, "master-1", kubectl+"wait --for condition=Ready --timeout 20s nodes --all")
	l.await(t, "master-1", kubectl+"wait --for condition=Ready --timeout 20s pods --all")
	l.assertReached(t, siteHosts()...)
	t.Logf("all were Ready, with logs and exec, %.0f s after the uplinks", time.Since(healed).Seconds())
	assert.Equal(t, before, l.kubectl(t, identities))
}

// lease gives a host of a site its address for the next boot.
func (l *lab) lease(t *testing.T, host string, last int) {
	t.Helper()
	l.sh(t, host, fmt.Sprintf("sed -i 's|^ADDRESS=.*|ADDRESS=192.168.1.%d/24|' /etc/lab-network", last))
}

// awaitAt waits for a node to be Ready at an address, with its hub there too.
func (l *lab) awaitAt(t *testing.T, host string, last int) {
	t.Helper()
	address := fmt.Sprintf("192.168.1.%d", last)
	l.await(t, "master-1", kubectl+"get node "+host+" -o wide --no-headers | grep ' Ready .* "+address+" '")
	l.await(t, host, "ss -ltn | grep "+address+":10269")
}

func checkLeases(t *testing.T, l *lab) {
	l.lease(t, "edge-2", 52)
	l.do(t, "reboot", "edge-2")
	booted := time.Now()
	l.awaitAt(t, "edge-2", 52)
	t.Logf("it was Ready at its new address %.0f s after the boot", time.Since(booted).Seconds())
	l.assertReached(t, "edge-2")
	l.awaitShop(t, "edge-1", "web-edge-1 web-edge-2")
	l.edit(t, "name: edge-2, address: 192.168.1.12", "name: edge-2, address: 192.168.1.52")
	l.run(t, 0, "plan", "--exit-code")
	l.edit(t)

	t.Log("it boots with no lease, and then gets its first address back")
	l.lease(t, "edge-2", 12)
	l.sh(t, "edge-2", "systemctl disable --quiet lab-network")
	l.do(t, "reboot", "edge-2")
	if !strings.Contains(l.pristine, "cni: flannel") { // Flannel needs the node's address
		l.await(t, "edge-2", inWebPod("nslookup shop.default.svc.cluster.local"))
	}
	l.sh(t, "edge-2", "systemctl enable --quiet --now lab-network")
	l.awaitAt(t, "edge-2", 12)
	l.assertReached(t, "edge-2")
	l.awaitShop(t, "edge-1", "web-edge-1 web-edge-2")
}

func checkSwap(t *testing.T, l *lab) {
	move := func(three, four int) {
		l.lease(t, "edge-3", three)
		l.lease(t, "edge-4", four)
		l.do(t, "poweroff", "edge-4")
		l.do(t, "reboot", "edge-3")
		l.do(t, "reboot", "edge-4")
		l.sh(t, "site-2", "ip neighbour flush dev eth1")
		l.awaitAt(t, "edge-3", three)
		l.awaitAt(t, "edge-4", four)
	}
	move(12, 11)
	journals := func() string {
		const stamp = "stat -c %y /var/lib/yurtfleet /var/lib/yurtfleet/journal"
		return l.sh(t, "edge-3", stamp) + l.sh(t, "edge-4", stamp)
	}
	before := journals()
	byKey := l.run(t, 1, "reset", "--host", "edge-3", "--yes").host("edge-3")
	assert.Regexp(t, `(?s)key of another host: edge-4 .*swapped addresses`, byKey.Error)
	// Boxes from one image have one host key.
	l.edit(t, "hostKeyAlias: edge-3", "hostKeyAlias: edge-4")
	byJournal := l.run(t, 1, "reset", "--host", "edge-3", "--yes").host("edge-3")
	assert.Regexp(t, `(?s)is the node edge-4, not edge-3.*swapped addresses`, byJournal.Error)
	l.edit(t)
	assert.Equal(t, before, journals())
	assert.Empty(t, l.kubectl(t, "get nodes edge-3 edge-4 -o jsonpath={..unschedulable}"))
	l.awaitShop(t, "edge-3", "web-edge-3 web-edge-4")
	move(11, 12)
}
