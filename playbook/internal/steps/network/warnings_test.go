package network

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/yurtfleet/yurtfleet/inventory"
)

func TestWarnings(t *testing.T) {
	master := inventory.Host{Name: "m", Role: inventory.Master, Address: "10.0.0.1"}
	till := func(name, pool, site, address string) inventory.Host {
		return inventory.Host{Name: name, Role: inventory.Edge, Pool: pool, Site: site, Address: address, SSH: inventory.SSH{Jump: site}}
	}
	forwarded := func(name string, port int) inventory.Host {
		return inventory.Host{Name: name, Role: inventory.Edge, Pool: "edge", Address: "203.0.113.5", SSH: inventory.SSH{Port: port}}
	}
	shops := []inventory.Host{master, till("a", "a", "a", "192.168.1.2"), till("b", "b", "b", "192.168.1.2")}
	for name, c := range map[string]struct {
		cni      inventory.CNI
		raven    bool
		hosts    []inventory.Host
		warnings []string
	}{
		"one network":            {hosts: shops[:2]},
		"one address, two ports": {hosts: []inventory.Host{master, forwarded("a", 2201), forwarded("b", 2202)}},
		"shops, by default":      {hosts: shops, warnings: []string{"a and b both have the address 192.168.1.2, so Flannel cannot", "cluster.raven: true"}},
		"shops, as they should":  {cni: inventory.Bridge, raven: true, hosts: shops},
		"one pool, two sites": {
			cni: inventory.Bridge, raven: true, warnings: []string{"in the pool edge, a and b"},
			hosts: []inventory.Host{master, till("a", "edge", "a", "192.168.1.2"), till("b", "edge", "b", "192.168.1.3")},
		},
		"a cloud of two networks": {
			cni: inventory.Bridge, warnings: []string{"in the cloud, m and c"},
			hosts: []inventory.Host{master, {Name: "c", Role: inventory.Cloud, Address: "172.16.0.1"}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			warnings := Warnings(&inventory.Inventory{Hosts: c.hosts, Cluster: inventory.Cluster{Raven: &c.raven, Network: inventory.Network{CNI: c.cni}}})
			assert.Len(t, warnings, len(c.warnings))
			for _, part := range c.warnings {
				assert.Contains(t, strings.Join(warnings, "\n"), part)
			}
		})
	}
}
