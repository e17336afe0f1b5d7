//go:build linux && long

package e2e

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestMetered switches one of two running edge nodes to metered, and back.
func TestMetered(t *testing.T) {
	l := newLab(t, "--cloud", "0")
	l.requireOpenYurt(t)
	const entry = "name: edge-1,"
	const hubFlags, masterFlags = "ps -ww -o args= -C yurthub", "ps -ww -o args= -C etcd,kube-apiserver,kube-controller-manager"
	hosts := []string{"master-1", "edge-1", "edge-2"}
	switchTo := func(t *testing.T, fields string) {
		l.edit(t, entry, entry+fields)
		plan := l.run(t, 0, "plan")
		assert.Contains(t, plan.restarts("edge-1"), "yurthub.service")
		assert.Equal(t, "ok", l.applyAsPlanned(t, plan).host("edge-2").Result)
		assert.Equal(t, all("ok", hosts...), l.run(t, 0, "apply").results())
	}
	s := &steps{t: t}
	s.run("apply builds it", func(t *testing.T) {
		l.run(t, 0, "apply")
		l.startWeb(t, "edge-1")
		assert.NotContains(t, l.kubectl(t, "-n kube-node-lease get lease edge-1 -o json --show-managed-fields"), "managedFields")
	})
	s.run("the loops rest, and still mend", func(t *testing.T) { checkLoops(t, l) })
	s.run("it is switched on", func(t *testing.T) {
		switchTo(t, " metered: true,")
		assert.Contains(t, l.sh(t, "edge-1", hubFlags), "--heartbeat-interval-seconds=30")
		assert.Contains(t, l.sh(t, "master-1", masterFlags), "--node-monitor-grace-period=1m15s")
	})
	s.run("an inventory without the node leaves the masters as they are", func(t *testing.T) {
		l.edit(t, "- {"+entry, "#")
		assert.Equal(t, "ok", l.run(t, 0, "plan").host("master-1").Result)
	})
	s.run("it stays Ready through a lost heartbeat", func(t *testing.T) { checkLostHeartbeat(t, l) })
	s.run("its Services work", func(t *testing.T) {
		l.await(t, "edge-1", notHolding)
		checkUnreadyPod(t, l)
		checkSlices(t, l)
	})
	s.run("the user's own flag wins", func(t *testing.T) {
		switchTo(t, " metered: true, yurthub: {args: {heartbeat-interval-seconds: 20}},")
		assert.Contains(t, l.sh(t, "edge-1", hubFlags), "--heartbeat-interval-seconds=20")
	})
	s.run("it is switched off", func(t *testing.T) {
		switchTo(t, "")
		assert.NotContains(t, l.sh(t, "edge-1", hubFlags), "--heartbeat")
		assert.NotRegexp(t, "grace-period|per-slice|24h|SizeBased", l.sh(t, "master-1", masterFlags))
	})
}

// checkLostHeartbeat drops all that edge-1 sends to the API, from one heartbeat until just before the next but one.
func checkLostHeartbeat(t *testing.T, l *lab) {
	const renewal = "-n kube-node-lease get lease edge-1 -o jsonpath={.spec.renewTime}"
	const readySince = `get node edge-1 -o jsonpath='{.status.conditions[?(@.type=="Ready")]['"'status','lastTransitionTime'"']}'`
	nextBeat := func() time.Time {
		beat, err := time.Parse(time.RFC3339, l.await(t, "master-1", kubectl+renewal+" | grep -vxF "+l.kubectl(t, renewal)))
		require.NoError(t, err)
		return beat
	}
	before, last := l.kubectl(t, readySince), nextBeat()
	require.Contains(t, before, "True 20")
	l.sh(t, "edge-1", "nft 'table ip lossy { chain out { type filter hook output priority 0; tcp dport 6443 drop; }; }'")
	time.Sleep(time.Until(last.Add(56 * time.Second)))
	l.sh(t, "edge-1", "nft delete table ip lossy")
	gap := nextBeat().Sub(last)
	t.Logf("the masters had no heartbeat for %.0f s", gap.Seconds())
	require.Greater(t, gap, 55*time.Second, "none was lost")
	nextBeat()
	assert.Equal(t, before, l.kubectl(t, readySince))
}

// checkLoops is for the keeper and the bridge's loop.
func checkLoops(t *testing.T, l *lab) {
	const found = `ip route show table all | grep -c -e 'proto 167' -e '^10.244.0.0/16'; iptables-save | grep -c -- '-j YURTFLEET'; grep -c yurtfleet /etc/hosts`
	l.await(t, "edge-1", "iptables-save | grep KEEP-DNS-IN")
	before := l.sh(t, "edge-1", found)
	l.sh(t, "edge-1", `iptables-save | grep -v YURTFLEET | iptables-restore
		ip route flush table all proto 167; ip route delete 10.244.0.0/16
		sed -i '/# BEGIN yurtfleet/,/# END yurtfleet/d' /etc/hosts`)
	l.await(t, "edge-1", `test "$(`+found+`)" = '`+before+`'`)

	// A shell's count of its children's page faults grows with each that ends.
	const faults = `cut -d ' ' -f 11 "/proc/$(systemctl show -P MainPID yurtfleet-keeper)/stat"`
	time.Sleep(35 * time.Second) // it finds the rules that it has put back
	counts, err := strconv.Atoi(l.sh(t, "edge-1", "for _ in $(seq 50); do "+faults+"; sleep 1; done | uniq | wc -l"))
	require.NoError(t, err)
	assert.LessOrEqual(t, counts-1, 3, "it starts processes only for its check of the rules")

	// The printf of bash would send each line by itself.
	const list = `bash -c 'exec 3<>/dev/tcp/127.0.0.1/10261; env printf "GET /api/v1/services?limit=10000$0 HTTP/1.0\r\nUser-Agent: multiplexer-proxy-edge-1\r\nAccept: application/json\r\n\r\n" >&3; head -n 1 <&3' `
	assert.Contains(t, l.sh(t, "edge-1", list+"''"), "200 OK")
	assert.Contains(t, l.sh(t, "edge-1", list+"'&resourceVersion=1&resourceVersionMatch=Exact' 2>&1 || true"), "reset by peer")
}
