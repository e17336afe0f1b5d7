//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/yurtfleet/yurtfleet/test/bench"
)

// smallBox starts a box that has only an sshd and the tunnel, from the script on its input. Boxes share one host, each with
// folders, a host key and a port of its own. They have no systemd, so this starts what the unit would.
const smallBox = `box=/var/tmp/boxes/$0; mkdir -p $box/tunnel $box/units $box/bin /var/lib/yurtfleet-tunnel
	ln -s /bin/true $box/bin/systemctl; ssh-keygen -q -t ed25519 -N '' -f $box/key </dev/null
	/usr/sbin/sshd -f /dev/null -h $box/key -p $1 -o PidFile=none -o AuthorizedKeysFile=/etc/ssh/lab_authorized_keys
	mount --bind $box/tunnel /var/lib/yurtfleet-tunnel; mount --bind $box/units /etc/systemd/system
	PATH=$box/bin:$PATH sh
	setsid sh /var/lib/yurtfleet-tunnel/tunnel.sh run >/dev/null 2>&1 </dev/null &`

const (
	countTunnels = `grep -c ':2726 00000000:0000 0A' /proc/$(cat /run/yurtfleet-relay/pid)/net/tcp`
	// secondsListening goes by the file that sshd writes once it has its port.
	secondsListening = `echo $(($(date +%s) - $(stat -c %Y /run/yurtfleet-relay/sshd.pid)))`
	// relayMemory is in MB, with each shared page counted once.
	relayMemory = `for process in $(grep -ls yurtfleet-relay.service /proc/[0-9]*/cgroup); do cat "${process%cgroup}smaps_rollup" || true; done |
		awk '$1 == "Pss:" { kB += $2 } END { print kB * 1024 / 1e6 }'`
)

// BenchmarkRelay has real boxes call one relay from behind one address. They share the machine's cores with it.
func BenchmarkRelay(b *testing.B) {
	l := newLab(b, "--sites", "1", "--edge", "3", "--cloud", "0", "--no-inbound")
	l.keepEdit(b, "    - {name: edge-1, pool: site-1}\n", "", "name: edge-3,", "name: edge-3, metered: true,",
		"cni: bridge", "cni: bridge, podCIDR: 10.128.0.0/12")
	l.run(b, 0, "init")
	l.enroll(b, "edge-2", "edge-3")
	b.Run("idle", func(b *testing.B) { measureIdleTunnels(b, l) })
	count := 0
	for _, size := range []int{300, 1000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for ; count < size; count++ {
				name, port := fmt.Sprintf("box-%d", count), fmt.Sprint(20000+count)
				l.keepEdit(b, "  edge:\n", "  edge:\n    - {name: "+name+", pool: site-1, groups: [small], ssh: {user: root, port: "+port+"}}\n")
				start := l.command(b.Context(), "console", "edge-1", "--", "unshare", "--mount", "sh", "-ec", smallBox, name, port)
				start.Stdin = strings.NewReader(l.invite(b, name))
				succeed(b, start)
			}
			measureRelay(b, l, size)
		})
	}
}

func measureRelay(b *testing.B, l *lab, boxes int) {
	allCall := fmt.Sprintf("until [ \"$(%s)\" = %d ]; do sleep 0.2; done 2>/dev/null", countTunnels, boxes+2)
	l.sh(b, "master-1", allCall)
	memory := l.number(b, "master-1", relayMemory)
	b.ReportMetric(memory, "MB")
	b.ReportMetric(memory/float64(boxes+2), "MB/box")
	began := time.Now()
	sinceListening := l.number(b, "master-1", "systemctl restart yurtfleet-relay; "+allCall+"; "+secondsListening)
	b.ReportMetric(time.Since(began).Seconds(), "s/all-reconnect")
	b.ReportMetric(sinceListening, "s/once-it-listens")
	b.ReportMetric(bench.Time(b, l.yurtfleet(b, "exec", "--group", "small", "--", "true")).Seconds(), "s/exec")
	b.ReportMetric(bench.Time(b, l.yurtfleet(b, "exec", "--host", "box-7", "--", "true")).Seconds(), "s/exec-one")
}

func measureIdleTunnels(b *testing.B, l *lab) {
	const window = 7 * time.Minute // a whole number of either kind's pings
	const readBytes = `nft list table ip uplink | awk '/counter/ { bytes += $NF } END { print bytes }'`
	l.awaitReachable(b, "edge-2", "edge-3")
	time.Sleep(5 * time.Second) // for those logins to end
	for _, host := range []string{"edge-2", "edge-3"} {
		l.sh(b, host, meter)
	}
	time.Sleep(window)
	idle := usage{took: window}
	b.ReportMetric(idle.monthly(l.number(b, "edge-2", readBytes)), "MB/month")
	bench.AtMost("MB a month for a metered tunnel", idle.monthly(l.number(b, "edge-3", readBytes)), 30)
}
