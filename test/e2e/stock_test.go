//go:build linux

package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	// isolate takes the default route and the name server from a stock host, at its next boot.
	isolate = `sed -i 's/^GATEWAY=.*/GATEWAY=/' /etc/lab-network`
	// newDisks mounts a file system with a lost+found at each folder that a user might give one.
	newDisks = `for folder in /var/lib/etcd /var/lib/kubelet /var/lib/containerd /var/lib/yurtfleet /var/lib/yurthub /etc/kubernetes; do
		mkdir -p $folder; mount -t tmpfs -o mode=755 disk $folder; mkdir -m 700 $folder/lost+found; done`
	breakIPTables = `for tool in iptables iptables-save iptables-restore ip6tables ip6tables-save ip6tables-restore; do
		printf '#!/bin/sh\necho "Failed to initialize nft: Protocol not supported" >&2\nexit 1\n' | install /dev/stdin /usr/local/sbin/$tool; done`
)

// checkStockHosts builds a cluster in an air gap, on hosts with new disks, and with nft alone or an iptables that fails.
func checkStockHosts(t *testing.T) {
	l := newLab(t, "--cloud", "0", "--edge", "2", "--profile", "master-1=debian", "--profile", "edge-1=ubuntu", "--profile", "edge-2=redhat")
	hosts, edge := []string{"master-1", "edge-1", "edge-2"}, []string{"edge-1", "edge-2"}
	l.keepEdit(t, "mode: nftables, ", "")
	for _, host := range hosts {
		l.sh(t, host, isolate)
		l.do(t, "reboot", host)
		l.sh(t, host, newDisks)
		require.Empty(t, l.sh(t, host, "ip route show default; grep -hs ^nameserver /run/systemd/resolve/resolv.conf /run/NetworkManager/resolv.conf || true"))
	}
	l.sh(t, "edge-2", breakIPTables)
	// Their own chain has a name like Kubernetes', and a rule that jumps to it.
	l.sh(t, "master-1", `nft 'table ip nat { chain CNI-THEIRS { counter; }; chain PREROUTING { type nat hook prerouting priority dstnat; jump CNI-THEIRS; }; }'`)
	bare := l.snapshots(t, hosts...)

	s := &steps{t: t}
	s.run("they join, and pass verify", func(t *testing.T) {
		assert.Equal(t, all("changed", hosts...), l.run(t, 0, "apply").results())
		assert.Equal(t, all("ok", hosts...), l.run(t, 0, "verify").results())
		assert.Equal(t, all("ok", hosts...), l.run(t, 0, "apply").results())
		l.startWeb(t, edge...)
		l.checkPodNetwork(t, edge...)
	})
	s.run("the hosts reach a Service, and pods reach beyond the cluster", func(t *testing.T) {
		for _, host := range hosts {
			l.await(t, host, "timeout 3 bash -c '</dev/tcp/10.96.0.1/443'")
		}
		// The workstation has no route to a pod, so its refusal arrives only through masquerading.
		l.await(t, "edge-2", inWebPod("timeout 3 wget http://10.77.0.1:9/ 2>&1 | grep refused"))
	})
	s.run("nft keeps the hub's plain port closed", func(t *testing.T) {
		if !l.hasOpenYurt() {
			assert.NotContains(t, l.sh(t, "edge-2", "nft list tables"), "KEEP-HUB")
			return
		}
		const dialHub = "timeout 2 nc -w 1 169.254.2.1 10261 </dev/null && echo open || echo closed"
		assert.Equal(t, "closed", l.sh(t, "edge-2", inWebPod(dialHub)))
		assert.Equal(t, "open", l.sh(t, "edge-2", inWebPod(strings.Replace(dialHub, "10261", "10268", 1))))
	})
	s.run("reset is exact, and then has nothing to do", func(t *testing.T) {
		l.run(t, 0, "reset", "--all", "--yes")
		for _, host := range hosts {
			l.assertSnapshot(t, host, bare[host])
		}
		assert.Equal(t, all("ok", hosts...), l.run(t, 0, "reset", "--all", "--yes").results())
	})
}

// cloudImageRules have the shape of those that Oracle Cloud's images come with.
const cloudImageRules = `
iptables -A INPUT -m state --state RELATED,ESTABLISHED -j ACCEPT
iptables -A INPUT -p icmp -j ACCEPT
iptables -A INPUT -i lo -j ACCEPT
iptables -A INPUT -p tcp -m state --state NEW --dport 22 -j ACCEPT
iptables -A INPUT -j REJECT --reject-with icmp-host-prohibited
iptables -A FORWARD -j REJECT --reject-with icmp-host-prohibited`

const handWrittenNFT = `nft -f - <<'RULES'
table inet filter {
	chain input {
		type filter hook input priority filter; policy drop;
		ct state vmap { established : accept, related : accept, invalid : drop }
		iif lo accept
		tcp dport ssh counter accept comment "the way in"
	}
}
RULES`

// pasteHints runs the command that ends each hint.
func (l *lab) pasteHints(t *testing.T, host, refusal string) {
	t.Helper()
	for _, hint := range regexp.MustCompile(`(?m)^hint: .*\brun: (.+)$`).FindAllStringSubmatch(refusal, -1) {
		l.sh(t, host, hint[1])
	}
}

// TestStockPreflight has each refusal come before any upload, and its hint end it. No cluster is built.
func TestStockPreflight(t *testing.T) {
	l := newLab(t, "--edge", "3", "--profile", "cloud-1=debian", "--profile", "edge-1=redhat", "--profile", "edge-2=debian")
	l.keepEdit(t, ", firewall: open", "", "[SystemVerification, ", "[")
	// So that the check does not depend on this machine's kernel.
	const hideConfig = "[ ! -e /proc/config.gz ] || { echo CONFIG_INET=y | gzip >/run/config.gz; mount --bind /run/config.gz /proc/config.gz; }"
	l.sh(t, "edge-3", hideConfig)
	l.sh(t, "edge-3", breakIPTables+"; rm /usr/sbin/nft /usr/sbin/losetup")
	l.sh(t, "master-1", cloudImageRules+"; mkdir -p /var/lib/etcd/lost+found /var/lib/etcd/notes; mount -t tmpfs -o ro none /usr/libexec")
	l.sh(t, "cloud-1", handWrittenNFT+"\nmkdir -p /etc/kubernetes/pki; touch /etc/kubernetes/pki/ca.crt")
	l.sh(t, "edge-2", `printf '[Service]\nExecStart=true\n[Install]\nWantedBy=multi-user.target\n' >/etc/systemd/system/nm-cloud-setup.service
		systemctl enable --quiet nm-cloud-setup`)

	refused := l.run(t, 1, "apply").host("edge-3").Error
	assert.Equal(t, []string{"FileExisting-losetup", "FileExisting-nft", "PacketFilter", "SystemVerification"}, findings(refused))
	assert.Contains(t, refused, "hint: run: apt-get update && apt-get install -y mount\n")

	l.keepEdit(t, "ignorePreflightErrors: [", "ignorePreflightErrors: [SystemVerification, ")
	mendable := l.run(t, 1, "apply", "--exclude", "edge-3")
	for host, want := range map[string][]string{
		"master-1": {"DirAvailable--var-lib-etcd", "Firewall", "ReadOnly"},
		"cloud-1":  {"FileAvailable--etc-kubernetes-pki-ca.crt", "Firewall"},
		"edge-1":   {"Firewall"},
		"edge-2":   {"NMCloudSetup"},
	} {
		assert.Equal(t, want, findings(mendable.host(host).Error), host)
		l.sh(t, host, "test ! -e /var/lib/yurtfleet")
	}
	for _, host := range []string{"master-1", "cloud-1", "edge-1"} {
		l.pasteHints(t, host, mendable.host(host).Error)
	}
	_, setting, _ := strings.Cut(mendable.host("master-1").Error, "set cluster.controllerManager.args: ")
	setting, _, _ = strings.Cut(setting, "\n")
	l.edit(t, "  name: lab\n", "  name: lab\n  controllerManager: {args: "+setting+"}\n")
	l.run(t, 0, "plan", "--exclude", "edge-2,edge-3")
	l.sh(t, "master-1", "test -d /var/lib/etcd/lost+found; test -d /var/lib/etcd-old-*/notes")
}
