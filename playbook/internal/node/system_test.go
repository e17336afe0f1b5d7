package node

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

func TestForeignInstall(t *testing.T) {
	const kubeadm, ours = "trace|kubeadm /etc/kubernetes/kubelet.conf", "journal|tree|/etc/kubernetes|-|s"
	for name, c := range map[string]struct {
		facts  []string
		remedy string
	}{
		"bare":                    {},
		"kubeadm":                 {[]string{kubeadm}, "yurtfleet reset --host a --wipe-foreign"},
		"ours":                    {[]string{kubeadm, ours}, ""},
		"kubeadm after our start": {[]string{kubeadm, "journal|mark|name|a|s"}, "yurtfleet reset --host a --wipe-foreign"},
		"a manifest of our own":   {[]string{"trace|kubeadm /m.yaml", "journal|path|/m.yaml|-|s"}, ""},
		"RKE2 beside ours":        {[]string{kubeadm, ours, "trace|RKE2 /x"}, "rke2-uninstall.sh"},
	} {
		n := Node{Host: &inventory.Host{Name: "a"}, Facts: *factsOf(t, append([]string{"journal|format|1"}, c.facts...)...)}
		foreign, found := n.ForeignInstall()
		assert.Equal(t, c.remedy, foreign.Remedy, name)
		assert.Equal(t, c.remedy != "", found, name)
	}
}

func TestSwapGoesOffOnlyIfItFits(t *testing.T) {
	turnsOff := func(facts ...string) bool {
		return slices.Contains(planOf(factsOf(t, facts...), SwapOff{}).lines, script.TurnSwapOff())
	}
	assert.False(t, turnsOff("memory-available|1000"))
	assert.True(t, turnsOff("memory-available|1000", "swap|/a 500 -2"))
	assert.False(t, turnsOff("memory-available|1000", "swap|/a 500 -2", "swap|/dev/zram0 450 100"))
	assert.Empty(t, planOf(factsOf(t), SwapKept{}).changes)
	assert.NotEmpty(t, planOf(factsOf(t, "file|644 abc "+swapDropIn), SwapKept{}).changes)
}

func missingCommands(t *testing.T, facts ...string) (commands []string) {
	t.Helper()
	pods := netip.MustParsePrefix("10.244.0.0/16")
	ports := (&Node{Host: &inventory.Host{Role: inventory.Master}, Cluster: &cluster.Cluster{Wanted: cluster.Wanted{Spec: cluster.Spec{BindPort: 6443, CNI: inventory.Flannel}}}}).Ports()
	ports = slices.DeleteFunc(ports, func(p Port) bool { return p.dialledBy == thisHost })
	for _, rule := range factsOf(t, facts...).System.firewalls[0].missing(traffic{to: netip.MustParseAddr("10.0.0.5"), ports: ports, pods: pods, link: "eth0", peers: []netip.Addr{netip.MustParseAddr("10.0.0.9")}}) {
		if rule.Denied {
			rule.Command = "denied: " + rule.Admits
		}
		commands = append(commands, rule.Command)
	}
	return commands
}

func TestUFW(t *testing.T) {
	assert.Empty(t, missingCommands(t, "ufw-policy|INPUT ACCEPT", "ufw-policy|FORWARD ACCEPT"))
	assert.Equal(t, []string{"denied: 10250/tcp (the kubelet)", "ufw allow proto udp to 0.0.0.0/0 port 8472", "ufw allow from 10.244.0.0/16", "ufw route allow to 10.244.0.0/16"},
		missingCommands(t, "ufw-policy|INPUT DROP", "ufw-policy|FORWARD DROP",
			"ufw-rule|deny any any 224.0.0.1 any 0.0.0.0/0 in", "ufw-rule|allow any any 10.8.0.1 any 0.0.0.0/0 in",
			"ufw-rule|allow_log any 6443 0.0.0.0/0 any 10.0.0.0/24 in comment=6869",
			"ufw-rule|allow tcp 80,2379:2380 0.0.0.0/0 any 0.0.0.0/0 Etcd - in_eth0",
			"ufw-rule|deny tcp 10250 0.0.0.0/0 any 0.0.0.0/0 in", "ufw-rule|allow any 10250 0.0.0.0/0 any 0.0.0.0/0 in",
			"ufw-rule|allow udp 8472 0.0.0.0/0 any 192.168.0.0/16 in", "ufw-rule|allow udp 8472 0.0.0.0/0 any 0.0.0.0/0 out",
			"ufw-rule|allow udp 8472 0.0.0.0/0 any 0.0.0.0/0 in_eth1", "ufw-rule|route:allow any any 0.0.0.0/0 any 10.0.0.0/8 in"))
}

func TestFirewalld(t *testing.T) {
	facts := []string{"firewalld-default|public", "firewalld-service|etcd 2379-2380/tcp"}
	for _, line := range []string{
		"public (default)", "  ports: 8472/udp", "", "trusted (active)", "  target: ACCEPT", "  sources: 10.244.0.0/16",
		"work (active)", "  services: ssh etcd", "  rich rules: ", `	rule family="ipv4" source address="10.0.0.0/24" port port="6443" protocol="tcp" accept`,
	} {
		facts = append(facts, "firewalld-runtime|"+line, "firewalld-permanent|"+line)
	}
	assert.Equal(t, []string{
		"firewall-cmd --permanent --zone=work --add-port=10250/tcp",
		"firewall-cmd --zone=work --add-port=8472/udp; firewall-cmd --permanent --zone=work --add-port=8472/udp",
	}, missingCommands(t, append(facts, "firewalld-runtime|  interfaces: eth0", "firewalld-runtime|  ports: 10250/tcp")...))
}
