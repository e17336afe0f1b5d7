package preflight

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
)

// seenAs parses lines in which | stands for a tab.
func seenAs(lines ...string) inspection {
	return inspection{values: facts.ParseValues(strings.ReplaceAll(strings.Join(lines, "\n"), "|", "\t"))}
}

func newNode(role inventory.Role) *node.Node {
	c := cluster.New(&inventory.Inventory{}, 0)
	c.Spec = cluster.Spec{Name: "shops", OpenYurt: "1.7.0", BindPort: 6443, CNI: inventory.Flannel, PodCIDR: "10.244.0.0/16", ServiceCIDR: "10.96.0.0/12"}
	c.Masters = []cluster.Master{{Name: "m1", Address: "10.0.2.15", PublicAddress: "m1.test", PublicIP: "203.0.113.1"}}
	return &node.Node{Name: "new", Host: &inventory.Host{Role: role}, Cluster: c, Facts: facts.Facts{
		ResolvConf: "/etc/resolv.conf", Addresses: []facts.Address{{Interface: "eth0", IP: netip.MustParseAddr("10.0.2.15")}},
	}}
}

func (all findings) names() (names []string) {
	for _, f := range all {
		names = append(names, f.check)
	}
	return names
}

func TestIgnoring(t *testing.T) {
	found := findings{{"Mem", "little", "add"}, {"Clock", "late", "set"}}
	require.EqualError(t, found.except(nil), "[Mem] little\nhint: add\n[Clock] late\nhint: set")
	require.EqualError(t, found.except([]string{"mem", "Port-1"}), "[Clock] late\nhint: set")
	require.NoError(t, found.except([]string{"all"}))
}

func TestClockAllowsForTheRoundTrip(t *testing.T) {
	for clock, want := range map[string]string{"10000": "", "10600": "", "9850": "", "10750": "", "": "", "9849": "2m31s behind", "14200": "1h0m0s ahead", "0": "1970"} {
		seen := seenAs("clock|" + clock)
		seen.asked, seen.answered = time.Unix(10000, 0), time.Unix(10600, 0)
		if err := checkClock(seen).except(nil); want == "" {
			require.NoError(t, err, clock)
		} else {
			require.ErrorContains(t, err, want)
		}
	}
}

func TestOnlyMastersNeedSize(t *testing.T) {
	small := seenAs("cpus|1", "memory|1000000")
	assert.Equal(t, []string{"NumCPU", "Mem"}, checkSize(newNode(inventory.Master), small).names())
	assert.Empty(t, checkSize(newNode(inventory.Edge), small))
	assert.Empty(t, checkSize(newNode(inventory.Master), seenAs("cpus|2", "memory|1740800")))
}

func TestCgroups(t *testing.T) {
	pi := []string{"cgroup-v2|yes", "controller|cpu", "controller|cpuset", "controller|pids", "boot-line|/boot/firmware/cmdline.txt"}
	require.ErrorContains(t, checkCgroups(seenAs(pi...)).except(nil), "run: sed -i '1 s/$/ cgroup_enable=memory cgroup_memory=1/' /boot/firmware/cmdline.txt")
	assert.Empty(t, checkCgroups(seenAs(append(pi, "controller|memory")...)))
	require.ErrorContains(t, checkCgroups(seenAs(pi[1:4]...)).except(nil), "off: memory, cpuacct, devices, freezer\nhint: take any cgroup_disable")
}

func TestModulesAndSwap(t *testing.T) {
	n := newNode(inventory.Edge)
	n.Facts.System = facts.System{SwapUsed: 950 << 20, MemoryAvailable: 1000 << 20, Modules: map[string]facts.ModuleState{
		"overlay": facts.ModuleForbidden, "br_netfilter": facts.ModuleLoadable, "vxlan": facts.ModuleMissing,
	}}
	assert.Equal(t, []string{"Module-overlay", "Module-vxlan"}, checkModules(n).names())
	assert.Equal(t, []string{"Swap"}, checkSwap(n).names())
	n.Cluster.Spec.CNI, n.Host.Swap = inventory.Bridge, inventory.SwapKeep
	assert.Equal(t, []string{"Module-overlay"}, checkModules(n).names())
	assert.Empty(t, checkSwap(n))
}

func TestRuntime(t *testing.T) {
	n, seen := newNode(inventory.Edge), seenAs("cri|disabled", "confined|yes")
	assert.Empty(t, checkRuntime(n, seen), "ours")
	n.Facts.CRISockets = map[string]bool{facts.ContainerdSocket: true}
	assert.Equal(t, []string{"CRI", "SELinux"}, checkRuntime(n, seen).names())
	assert.Empty(t, checkRuntime(n, seenAs("cri|ok")))
}

func TestSpaceAddsUpByDevice(t *testing.T) {
	needs := []spaceNeed{{"/a", 6 << 20, false}, {"/b", 6 << 20, false}, {"/c", 6 << 20, false}, {"/d", 6 << 20, true}, {"/e", 1, false}, {"/f", 1, false}}
	found := checkSpace(needs, seenAs(
		"file-system|/dev/sda 99999 10240 rw,errors=remount-ro /", "file-system|/dev/sda 99999 10240 rw /b",
		"file-system|tmpfs 10240 10240 rw,noexec /c", "file-system|tmpfs 10240 10240 rw,noexec /d", "file-system|unknown", "file-system|/dev/sdb 9 0 ro /f"))
	require.Equal(t, []string{"NoExec", "ReadOnly", "DiskSpace"}, found.names())
	assert.Equal(t, "/ has 10 MiB free, and needs 12 MiB for /a, /b", found[2].problem)
}

func TestPortsFollowTheRole(t *testing.T) {
	seen := seenAs("listener|tcp 192B 1", "listener|udp 2118 2", "listener|tcp 281B 3", "listener|udp 280A 4")
	for role, want := range map[inventory.Role]map[string]string{
		inventory.Master: {"6443/tcp": "1", "8472/udp": "2"}, inventory.Edge: {"8472/udp": "2", "10267/tcp": "3"},
	} {
		taken := map[string]string{}
		for port, inode := range takenPorts(newNode(role).Ports(), seen) {
			taken[port.String()] = inode
		}
		assert.Equal(t, want, taken)
	}
}

func TestOverlaps(t *testing.T) {
	pods := netip.MustParsePrefix("10.244.0.0/16")
	assert.Empty(t, overlaps(pods, seenAs("network|eth0 10.0.0.5/24", "route|default via 10.0.0.1", "route|0.0.0.0/1 dev tun0", "route|10.0.0.0/8 dev tun0", "route|blackhole 10.244.0.0/24")))
	assert.Equal(t, []string{"address 10.0.0.5/8 on eth0", "address 10.244.1.1/24 on eth1", "route to 10.244.9.9"},
		overlaps(pods, seenAs("network|eth0 10.0.0.5/8", "network|eth1 10.244.1.1/24", "route|10.244.1.0/24 dev eth1", "route|10.244.9.9 via 10.0.0.1")))
}

func TestResolver(t *testing.T) {
	n := newNode(inventory.Cloud)
	assert.Empty(t, checkResolver(n), "an offline host has none")
	n.Facts.NameServers = []string{"127.0.0.1", "10.0.0.1"}
	assert.Empty(t, checkResolver(n))
	n.Facts.NameServers = []string{"127.0.0.53", "::1"}
	assert.Len(t, checkResolver(n), 1)
	n.Host.Kubelet.Args = inventory.Args{"resolv-conf": "/etc/pods.conf"}
	assert.Empty(t, checkResolver(n))
}

func TestWaysToAPI(t *testing.T) {
	assert.Equal(t, []apiTarget{{"203.0.113.1:6443", "m1.test"}}, apiTargets(newNode(inventory.Edge)))
	assert.Equal(t, []apiTarget{{"10.0.2.15:6443", "10.0.2.15"}}, apiTargets(newNode(inventory.Cloud)))
	master := newNode(inventory.Master)
	assert.Equal(t, []apiTarget{{"10.0.2.15:6443", "shops.yurtfleet.internal"}}, apiTargets(master))
	master.Name = "m1"
	assert.Empty(t, apiTargets(master))
	master.Cluster.Spec.Endpoint = "lb.test:443"
	assert.Equal(t, []apiTarget{{"lb.test:443", "lb.test"}}, apiTargets(master))
}

func TestAHubNeedsAPacketFilterOnAnInheritedNodeToo(t *testing.T) {
	n := newNode(inventory.Edge)
	n.Facts.HasKubeletConf, n.Facts.CA, n.Cluster.Found.ID = true, "ca", "ca"
	n.Facts.Lacks = map[string]bool{"iptables": true, "nft": true}
	assert.Empty(t, checkTools(n), "it gets no hub")
	n.Cluster.HubsOnAllNodes = true
	assert.Equal(t, []string{"FileExisting-nft"}, checkTools(n).names())
}
