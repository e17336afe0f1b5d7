//go:build linux && long

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const homeName = "home.shops.test"

// pointName stands in for DNS: it maps homeName to an address, for the workstation and the hosts.
func (l *lab) pointName(t *testing.T, address string, hosts ...string) {
	l.put(t, "hosts-file", "127.0.0.1 localhost\n"+address+" "+homeName+"\n")
	l.launcher = []string{"unshare", "--mount", "sh", "-ec", `mount --bind "$0" /etc/hosts; exec "$@"`, filepath.Join(l.dir, "hosts-file")}
	for _, host := range hosts {
		l.sh(t, host, fmt.Sprintf("sed -i -e '1i %s %s' -e '/%[2]s/d' /etc/hosts", address, homeName))
	}
}

func (l *lab) assertVerified(t *testing.T, hosts ...string) {
	t.Helper()
	verified := l.run(t, 0, "verify", "--group", "edge")
	for _, host := range hosts {
		assert.Equal(t, "pod dns service logs exec cache", verified.host(host).checksOf("ok"))
	}
}

// TestCallHome takes two sites that let nothing in through a cluster's whole life. master-2 is the spare to restore on.
func TestCallHome(t *testing.T) {
	const spare = "    - {name: master-2, address: 10.77.0.12}\n"
	l := newLab(t, "--sites", "2", "--no-inbound", "--masters", "2", "--cloud", "0", "--kubernetes", "1.33.4")
	l.requireOpenYurt(t)
	l.keepEdit(t, spare, "", "name: master-1,", "name: master-1, publicAddress: "+homeName+",")
	boxes, routers := siteHosts(), []string{"site-1", "site-2"}
	l.install(t, "edge-4", "cloud-init")
	l.sh(t, "edge-4", "touch /etc/cloud/cloud-init.disabled") // the test runs its modules
	l.pointName(t, "10.77.0.12", boxes...)
	bare := l.snapshots(t, "master-2", "edge-1", "edge-2", "edge-3")
	l.pointName(t, "10.77.0.11", boxes...)
	for _, router := range routers {
		l.sh(t, router, "iptables -t raw -A PREROUTING -i eth0 -p tcp --syn")
	}

	s := &steps{t: t}
	s.run("apply --wait joins the boxes as they call in, and uploads once to each site", func(t *testing.T) {
		l.run(t, 0, "init")
		finished := l.start(t, 0, "apply", "--wait", "10m")
		l.enroll(t, boxes[:3]...)
		bootWithUserData(t, l, "edge-4", l.invite(t, "edge-4", "--cloud-init"))
		assert.Subset(t, finished().results(), all("changed", boxes...))
		payload := float64(compressedPayload(t, filepath.Join(l.dir, "bundle")))
		for _, router := range routers {
			received := l.number(t, router, `awk '$1 == "eth0:" { print $2 }' /proc/net/dev`)
			t.Logf("%s got %.0f MB, which is %.2f times what one box needs", router, received/1e6, received/payload)
			assert.Less(t, received, 1.25*payload)
		}
		l.assertVerified(t, boxes...)
		l.run(t, 0, "plan", "--exit-code")
		l.run(t, 0, "status")
	})
	s.run("kubectl reaches the pods", func(t *testing.T) {
		l.startWeb(t, "edge-1", "edge-3") // which have the same address
		l.assertReached(t, "edge-1", "edge-3")
		for _, node := range []string{"edge-1", "edge-3"} {
			assert.Contains(t, l.sh(t, "master-1", "timeout 10 "+kubectl+"port-forward web-"+node+` 18080:8080 >/dev/null & sleep 2
				bash -c 'exec 3<>/dev/tcp/127.0.0.1/18080; printf "GET / HTTP/1.0\r\n\r\n" >&3; cat <&3'; kill $!`), "web-"+node)
		}
	})
	s.run("the example gives kubectl top", func(t *testing.T) { checkMetricsServer(t, l, boxes) })
	s.run("they are upgraded", func(t *testing.T) {
		l.keepEdit(t, "kubernetes: 1.33.4", "kubernetes: 1.34.3", "bundle: ./bundle", "bundle: "+l.newerBundle(t))
		l.run(t, 0, "apply")
		assert.Equal(t, "1.34.3 1.34.3 1.34.3 1.34.3", l.versions(t, boxes...))
		l.assertVerified(t, boxes...)
	})
	s.run("they find a blank master at another address, restored from a backup", func(t *testing.T) {
		backup := filepath.Join(l.dir, "backup.tar")
		l.run(t, 0, "backup", backup)
		l.do(t, "poweroff", "master-1")
		l.pointName(t, "10.77.0.12", boxes...)
		l.keepEdit(t, "name: master-1,", "name: master-2,", "address: 10.77.0.11", "address: 10.77.0.12")
		restored := l.run(t, 0, "restore", backup, "--yes")
		assert.False(t, slices.ContainsFunc(boxes, func(box string) bool { return restored.started(box, "kubeadm-join") }))
		l.assertVerified(t, boxes...)
		l.run(t, 0, "plan", "--exit-code")
	})
	s.run("reset --unenroll leaves nothing, and nothing came in", func(t *testing.T) {
		l.run(t, 0, "reset", "--all", "--unenroll", "--yes")
		for host, before := range bare {
			l.assertSnapshot(t, host, before)
		}
		assert.Empty(t, l.sh(t, "edge-4", "find /etc/systemd /var/lib /root -name '*yurtfleet*'; pgrep -x ssh || true"))
		for _, router := range routers {
			assert.Zero(t, l.number(t, router, "iptables -t raw -nvxL PREROUTING | awk 'NR == 3 { print $1 }'"))
		}
	})
}

// bootWithUserData has cloud-init do what it would at a first boot.
func bootWithUserData(t *testing.T, l *lab, host, userData string) {
	assert.Less(t, len(userData), 16<<10, "EC2's limit")
	require.NoError(t, os.WriteFile(filepath.Join(l.dir, "hosts", host, "var/tmp/user-data"), []byte(userData), 0o600))
	l.sh(t, host, `cloud-init schema --config-file /var/tmp/user-data
		mkdir -p /var/lib/cloud/seed/nocloud; cd /var/lib/cloud/seed/nocloud; mv /var/tmp/user-data .; echo 'instance-id: box' >meta-data
		printf '%s\n' 'datasource_list: [NoCloud]' 'network: {config: disabled}' 'cloud_init_modules: [write_files]' \
			'cloud_config_modules: [runcmd]' 'cloud_final_modules: [scripts_user]' >/etc/cloud/cloud.cfg.d/99-lab.cfg
		cloud-init init; cloud-init modules --mode config; cloud-init modules --mode final
		systemctl is-active yurtfleet-tunnel`)
}

// TestRelayBehindFirewalld has a master like Red Hat's, whose port must stay open for as long as the relay stays.
func TestRelayBehindFirewalld(t *testing.T) {
	l := newLab(t, "--sites", "1", "--edge", "1", "--cloud", "0", "--no-inbound", "--profile", "master-1=redhat", "--profile", "edge-1=ubuntu")
	l.keepEdit(t, "\ncluster:", "\ncluster:\n  relayPort: 443")
	bare := l.snapshots(t, "master-1", "edge-1")
	l.run(t, 0, "init")
	l.enroll(t, "edge-1")
	l.run(t, 0, "apply", "--wait", "1m")
	l.assertVerified(t, "edge-1")
	l.run(t, 0, "reset", "--all", "--yes")
	l.sh(t, "master-1", "firewall-cmd --reload")
	l.do(t, "reboot", "edge-1")
	l.awaitReachable(t, "edge-1")
	l.run(t, 0, "reset", "--all", "--unenroll", "--yes")
	for host, before := range bare {
		l.assertSnapshot(t, host, before)
	}
}

// TestCallHomeThroughOutages logs how long each kind keeps a box out of reach. site-2 is metered.
func TestCallHomeThroughOutages(t *testing.T) {
	l := newLab(t, "--sites", "2", "--edge", "2", "--no-inbound", "--masters", "3", "--cloud", "0")
	l.keepEdit(t, "site: site-2,", "site: site-2, metered: true,")
	boxes := []string{"edge-1", "edge-2"}
	awaitAllRelays := func(t *testing.T) {
		for _, master := range []string{"master-1", "master-2", "master-3"} {
			l.await(t, master, "test $("+countTunnels+") = 2")
		}
	}
	recovers := func(outage string, cause func(t *testing.T, box, router string)) func(*testing.T) {
		return func(t *testing.T) {
			for i, box := range boxes {
				awaitAllRelays(t)
				cause(t, box, fmt.Sprintf("site-%d", i+1))
				t.Logf("%s was reachable %.0f s after %s", box, l.awaitReachable(t, box).Seconds(), outage)
			}
		}
	}
	s := &steps{t: t}
	s.run("a box enrols while a master is cut off, and a thief gains nothing with its script there", func(t *testing.T) {
		l.run(t, 0, "init")
		script := l.invite(t, "edge-1")
		l.do(t, "cut", "master-3")
		succeed(t, l.paste(t, "edge-1", script))
		l.awaitReachable(t, "edge-1")
		l.sh(t, "edge-1", "systemctl stop yurtfleet-tunnel") // or it would be the first there too
		l.do(t, "heal", "master-3")
		l.await(t, "edge-2", "bash -c '</dev/tcp/10.77.0.13/10222'")
		succeed(t, l.paste(t, "edge-2", script))
		l.await(t, "master-3", "test $("+countTunnels+") = 1")
		assert.Contains(t, l.run(t, 3, "exec", "--host", "edge-1", "--", "true").host("edge-1").Error, "connected to no relay")
		l.sh(t, "edge-1", "systemctl start yurtfleet-tunnel")
		l.awaitReachable(t, "edge-1")
		l.run(t, 0, "init")
		assert.Contains(t, refused(t, l.console(t, "edge-2", "sh /var/lib/yurtfleet-tunnel/tunnel.sh try")), "@10.77.0.13: Permission denied")
		l.sh(t, "edge-2", "systemctl stop yurtfleet-tunnel; rm -r /var/lib/yurtfleet-tunnel")
		l.enroll(t, "edge-2")
		l.awaitReachable(t, boxes...)
		l.run(t, 0, "apply")
	})
	s.run("a box takes new settings through its tunnel, but none that would lose it", func(t *testing.T) {
		l.edit(t, "name: master-1,", "name: master-1, publicAddress: 10.77.8.1,", "name: master-2,", "name: master-2, publicAddress: 10.77.8.2,",
			"name: master-3,", "name: master-3, publicAddress: 10.77.8.3,")
		assert.Contains(t, l.run(t, 1, "apply", "--host", "edge-1").host("edge-1").Error, "no relay answers this host")
		for _, metered := range []string{"true", "false"} {
			l.edit(t, "site: site-1,", "site: site-1, metered: "+metered+",")
			assert.True(t, l.run(t, 0, "apply", "--host", "edge-1").started("edge-1", "call-home"))
		}
	})
	s.run("with any master cut off, every box is reachable", func(t *testing.T) {
		for _, master := range []string{"master-1", "master-2", "master-3"} {
			awaitAllRelays(t)
			l.do(t, "cut", master)
			assert.Equal(t, all("ok", boxes...), l.run(t, 0, "exec", "--group", "edge", "--sudo", "--", "true").results())
			l.do(t, "heal", master)
		}
	})
	s.run("and with one that only the boxes have lost", func(t *testing.T) {
		awaitAllRelays(t)
		const rule = " INPUT -s 10.77.4.0/24 -j DROP"
		l.sh(t, "master-1", "iptables -I"+rule)
		l.sh(t, "master-2", "iptables -I"+rule)
		l.run(t, 0, "exec", "--group", "edge", "--", "true")
		l.sh(t, "master-1", "iptables -D"+rule)
		l.sh(t, "master-2", "iptables -D"+rule)
	})
	s.run("a power cut", recovers("a power cut", func(t *testing.T, box, _ string) {
		l.do(t, "cut", box) // or the kernel, which the lab's hosts share, would close its connections
		l.do(t, "reboot", box)
		l.do(t, "heal", box)
	}))
	s.run("a router that forgets", recovers("its router forgot it", func(t *testing.T, _, router string) {
		// It takes up no connection in the middle, and drops what it does not know.
		l.sh(t, router, `sysctl -w net.netfilter.nf_conntrack_tcp_loose=0; iptables -I FORWARD -m conntrack --ctstate INVALID -j DROP; conntrack -F`)
	}))
	s.run("a new public address", recovers("it got a new public address", func(t *testing.T, _, router string) {
		l.sh(t, router, `old=$(ip -o -4 address show eth0 | awk '{ print $4 }'); ip address delete $old dev eth0
			ip address add $(echo $old | sed 's|\.4\.|.9.|') dev eth0; ip route replace default via 10.77.0.1; conntrack -F`)
	}))
	s.run("the way in needs no node", func(t *testing.T) {
		for _, master := range []string{"master-1", "master-2", "master-3"} {
			l.sh(t, master, "systemctl disable kubelet containerd")
			l.do(t, "reboot", master)
		}
		l.sh(t, "edge-1", "systemctl stop kubelet yurthub containerd || true")
		l.awaitReachable(t, boxes...)
		assert.Contains(t, l.run(t, 1, "revoke", "edge-2", "--yes", "--ready-timeout", "10s").summary.Error, "the relays refuse it now")
		assert.Contains(t, refused(t, l.console(t, "edge-2", "sh /var/lib/yurtfleet-tunnel/tunnel.sh try")), "Permission denied")
	})
}
