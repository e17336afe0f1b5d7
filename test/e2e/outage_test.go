//go:build linux && long

package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func shopHosts() []string { return []string{"edge-1", "edge-2"} }

// TestShopOutage probes a shop's Services from within, while its uplink and its boxes come and go.
func TestShopOutage(t *testing.T) { testShopOutage(t, "") }

func TestMeteredShopOutage(t *testing.T) { testShopOutage(t, " metered: true,") }

func testShopOutage(t *testing.T, poolFields string) {
	l := newLab(t, "--cloud", "0", "--sites", "1")
	l.requireOpenYurt(t)
	l.keepEdit(t, "{site: site-1,", "{site: site-1,"+poolFields)
	bare := l.snapshots(t, shopHosts()...)
	s := &steps{t: t}
	s.run("apply builds it", func(t *testing.T) {
		l.run(t, 0, "apply")
		openShop(t, l)
	})
	s.run("a dead box leaves its Services", func(t *testing.T) { checkDeadBox(t, l) })
	s.run("ten minutes without the cloud, and a link that flaps", func(t *testing.T) { checkLongOutage(t, l) })
	s.run("the uplink goes just after a boot", func(t *testing.T) { checkCutAfterBoot(t, l) })
	s.run("a keeper that stops holds nothing, and reset leaves nothing", func(t *testing.T) {
		l.do(t, "cut", "site-1")
		for _, host := range shopHosts() {
			l.await(t, host, "iptables -C OUTPUT -j YURTFLEET-KEEP-HOLD")
		}
		l.sh(t, "edge-1", "systemctl stop yurtfleet-keeper; "+notHolding)
		l.do(t, "heal", "site-1")
		l.run(t, 0, "reset", "--all", "--yes")
		for _, host := range shopHosts() {
			l.assertSnapshot(t, host, bare[host])
		}
	})
}

// openShop has the Service shop on both boxes. The headless Service single is on edge-2 alone, so it needs edge-1's DNS to know that pod.
func openShop(t *testing.T, l *lab) {
	l.startWeb(t, shopHosts()...)
	l.kubectl(t, "label pods -l pod app=shop")
	l.kubectl(t, "create service clusterip shop --tcp 80:8080")
	l.kubectl(t, "annotate service shop "+topology+"=openyurt.io/nodepool")
	l.kubectl(t, "expose pod web-edge-2 --name single --selector pod=web-edge-2 --cluster-ip None --port 8080")
	l.awaitWholeShop(t)
}

func (l *lab) awaitWholeShop(t *testing.T) {
	t.Helper()
	for _, host := range shopHosts() {
		l.await(t, host, notHolding)
		l.awaitShop(t, host, "web-edge-1 web-edge-2")
	}
}

// probeLoop logs when it asked and who answered, a few times a second.
const probeLoop = `while :; do read -r now _ </proc/uptime; echo "$now $(timeout 1 wget -q -O - %s 2>/dev/null || echo lost)"; sleep 0.25; done`

// A probe asks a URL from a box's web pod, until it is stopped.
type probe struct{ host, url, unit string }

func (l *lab) startProbe(t *testing.T, host, service string, port int) probe {
	t.Helper()
	p := probe{host: host, url: fmt.Sprintf("http://%s.default.svc.cluster.local:%d/", service, port), unit: "probe-" + service}
	l.await(t, host, inContainer("web", "timeout 3 wget -q -O - "+p.url))
	l.sh(t, host, fmt.Sprintf(`pid=$(%[1]sinspect -o go-template --template '{{.info.pid}}' "$(%[1]sps -q --name '^web$')")
		systemd-run --quiet --collect --expand-environment=no --unit %[2]s --property StandardOutput=truncate:/run/%[2]s \
			--setenv PATH=/bin nsenter --target "$pid" --net --mount /bin/sh -c '%[3]s'`, crictl, p.unit, fmt.Sprintf(probeLoop, p.url)))
	return p
}

// stopProbe returns the time from each lost request to the next request, summed up.
func (l *lab) stopProbe(t *testing.T, p probe) (lost time.Duration) {
	t.Helper()
	lines := strings.Split(l.sh(t, p.host, fmt.Sprintf("systemctl stop %[1]s; cat /run/%[1]s; rm /run/%[1]s", p.unit)), "\n")
	require.Greater(t, len(lines), 20, "the probe did not run")
	failures, previous, previousLost := 0, 0.0, false
	for _, line := range lines {
		stamp, answer, _ := strings.Cut(line, " ")
		now, err := strconv.ParseFloat(stamp, 64)
		require.NoError(t, err, line)
		if previousLost {
			failures++
			lost += time.Duration((now - previous) * float64(time.Second))
		}
		previous, previousLost = now, !strings.HasPrefix(answer, "web-")
	}
	t.Logf("%s lost %d of %d requests to %s, for %.1f s", p.host, failures, len(lines), p.url, lost.Seconds())
	return lost
}

// losesAtMost probes both Services from both boxes while something happens.
func (l *lab) losesAtMost(t *testing.T, limit time.Duration, happen func()) {
	t.Helper()
	probes := []probe{l.startProbe(t, "edge-1", "shop", 80), l.startProbe(t, "edge-2", "shop", 80), l.startProbe(t, "edge-1", "single", 8080)}
	happen()
	for _, p := range probes {
		assert.LessOrEqual(t, l.stopProbe(t, p), limit, "%s from %s", p.url, p.host)
	}
}

const shopReadiness = "get endpointslices -l kubernetes.io/service-name=shop -o jsonpath={..conditions.ready}"

// awaitCloudSees waits until the cloud has this for the readiness of the shop's two endpoints.
func (l *lab) awaitCloudSees(t *testing.T, ready string) {
	t.Helper()
	l.await(t, "master-1", kubectl+shopReadiness+" | grep -x '"+ready+"'")
}

func checkDeadBox(t *testing.T, l *lab) {
	l.do(t, "poweroff", "edge-2")
	off := time.Now()
	l.awaitShop(t, "edge-1", "web-edge-1")
	t.Logf("the survivor had all requests %.0f s after the power cut", time.Since(off).Seconds())
	assert.Less(t, time.Since(off), 90*time.Second)
	l.do(t, "reboot", "edge-2")
	l.awaitWholeShop(t)
}

// awaitHubOnline returns as soon as the host's hub passes requests on, which is before its kubelet has reported.
func (l *lab) awaitHubOnline(t *testing.T, host string) {
	t.Helper()
	l.sh(t, host, `timeout 120 bash -c 'until (exec 3<>/dev/tcp/127.0.0.1/10267; printf "GET /metrics HTTP/1.0\r\n\r\n" >&3; cat <&3) |
		grep -q "server_healthy_status.* 1$"; do sleep 0.2; done'`)
}

// flap heals the uplink, and cuts it as soon as a hub would have passed on what the cloud thinks.
// A kubelet may report sooner by chance, so it goes on until two cuts have found an endpoint unready.
func flap(t *testing.T, l *lab) {
	for round, hits := 0, 0; hits < 2; round++ {
		require.Less(t, round, 8, "the kubelets always reported before the cut")
		l.do(t, "heal", "site-1")
		l.awaitHubOnline(t, shopHosts()[round%2])
		time.Sleep(3 * time.Second) // a hub resumes its watches within two
		l.do(t, "cut", "site-1")
		readiness := l.kubectl(t, shopReadiness)
		t.Log("at the cut, the cloud had the endpoints ready:", readiness)
		if strings.Contains(readiness, "false") {
			hits++
		}
		time.Sleep(time.Minute) // the cloud gives the shop up again
	}
}

func checkLongOutage(t *testing.T, l *lab) {
	const allowed = 5 * time.Second
	cut := time.Now()
	t.Log("cut off")
	l.losesAtMost(t, 0, func() {
		l.do(t, "cut", "site-1")
		l.awaitCloudSees(t, "false false")
		time.Sleep(time.Until(cut.Add(10 * time.Minute)))
	})

	t.Log("the uplink comes back, and goes again while the cloud still has the shop for dead")
	l.losesAtMost(t, allowed, func() { flap(t, l) })

	t.Log("edge-2 boots while cut off")
	local := l.startProbe(t, "edge-1", "web-edge-1", 80)
	l.do(t, "reboot", "edge-2")
	l.awaitShop(t, "edge-2", "web-edge-1 web-edge-2")
	l.awaitShop(t, "edge-1", "web-edge-1 web-edge-2")
	assert.Zero(t, l.stopProbe(t, local))

	t.Log("the uplink is back for good, for edge-2 twenty seconds later")
	l.losesAtMost(t, allowed, func() {
		const block = "FORWARD -s 192.168.1.12 -j DROP"
		l.sh(t, "site-1", "iptables -I "+block)
		l.do(t, "heal", "site-1")
		healed := time.Now()
		time.Sleep(20 * time.Second)
		l.sh(t, "site-1", "iptables -D "+block)
		l.awaitCloudSees(t, "true true")
		t.Logf("the cloud knew better %.0f s after the uplink", time.Since(healed).Seconds())
		l.awaitWholeShop(t)
		t.Logf("both boxes followed it again after %.0f s", time.Since(healed).Seconds())
		time.Sleep(15 * time.Second) // the hubs catch up
	})
}

// checkCutAfterBoot has both hubs list the endpoints while the cloud has them all as unready.
func checkCutAfterBoot(t *testing.T, l *lab) {
	for _, host := range shopHosts() {
		l.sh(t, host, "systemctl disable --quiet kubelet") // so that none reports before the cut
		l.do(t, "poweroff", host)
	}
	l.awaitCloudSees(t, "false false")
	for _, host := range shopHosts() {
		l.do(t, "reboot", host)
	}
	for _, host := range shopHosts() {
		// The hub lists them when its first client asks.
		l.await(t, host, `bash -c 'exec 3<>/dev/tcp/127.0.0.1/10261; printf "GET /apis/discovery.k8s.io/v1/endpointslices HTTP/1.0\r\nUser-Agent: kube-proxy\r\nAccept: application/json\r\n\r\n" >&3; cat <&3' |
			grep -q '"ready":false'`)
	}
	l.do(t, "cut", "site-1")
	cut := time.Now()
	for _, host := range shopHosts() {
		l.sh(t, host, "systemctl enable --quiet --now kubelet")
	}
	for _, host := range shopHosts() {
		l.awaitShop(t, host, "web-edge-1 web-edge-2")
	}
	t.Logf("the shop served %.0f s after the cut", time.Since(cut).Seconds())
	l.do(t, "heal", "site-1")
	l.awaitWholeShop(t)
}
