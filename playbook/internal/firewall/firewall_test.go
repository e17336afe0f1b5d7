package firewall

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// missingCommands is for a master with Flannel. In the lines, | parts a fact's key from its value.
func missingCommands(lines ...string) (commands []string) {
	values := map[string][]string{}
	for _, line := range lines {
		key, value, _ := strings.Cut(line, "|")
		values[key] = append(values[key], value)
	}
	traffic := Traffic{
		To: netip.MustParseAddr("10.0.0.5"), Pods: netip.MustParsePrefix("10.244.0.0/16"), Link: "eth0", Peers: []netip.Addr{netip.MustParseAddr("10.0.0.9")},
		Ports: []Port{
			{6443, "tcp", "the API server", OtherHosts}, {2379, "tcp", "etcd", OtherMasters}, {2380, "tcp", "etcd", OtherMasters},
			{10250, "tcp", "the kubelet", OtherHosts}, {8472, "udp", "Flannel's VXLAN", OtherHosts},
		},
	}
	for _, rule := range Parse(values)[0].Missing(traffic) {
		if rule.Denied {
			rule.Command = "denied: " + rule.Admits
		}
		commands = append(commands, rule.Command)
	}
	return commands
}

func TestUFW(t *testing.T) {
	assert.Empty(t, missingCommands("ufw-policy|INPUT ACCEPT", "ufw-policy|FORWARD ACCEPT"))
	assert.Equal(t, []string{"denied: 10250/tcp (the kubelet)", "ufw allow proto udp to 0.0.0.0/0 port 8472", "ufw allow from 10.244.0.0/16", "ufw route allow to 10.244.0.0/16"},
		missingCommands("ufw-policy|INPUT DROP", "ufw-policy|FORWARD DROP",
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
	}, missingCommands(append(facts, "firewalld-runtime|  interfaces: eth0", "firewalld-runtime|  ports: 10250/tcp")...))
}
