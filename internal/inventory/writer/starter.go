package writer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/inventory"
)

const moreKeys = `
# A host can say more, and the hosts of a site can share a pool:
#
# pools:
#   berlin: {site: berlin, ssh: {jump: gw.berlin.example.com}, labels: {region: de}}
# hosts:
#   edge:
#     - {name: till-1, address: 192.168.1.21, pool: berlin, groups: [tills]}
#     - {name: "cam-{n}", address: "192.168.1.[30:39]", pool: berlin}
`

// Starter fills in the defaults, and returns the file as YAML with a comment on each key.
func (f *File) Starter() (string, error) {
	defaults, c := inventory.Cluster{}.WithDefaults(), &f.Cluster
	c.Name = cmp.Or(c.Name, defaults.Name)
	c.Kubernetes = cmp.Or(c.Kubernetes, defaults.Kubernetes)
	c.OpenYurt = cmp.Or(c.OpenYurt, defaults.OpenYurt)
	c.Network.CNI = cmp.Or(c.Network.CNI, string(defaults.Network.CNI))
	c.Network.PodCIDR, c.Network.ServiceCIDR = defaults.Network.PodCIDR, defaults.Network.ServiceCIDR
	f.FitNetwork(f.countHosts())

	header := []string{"Check this with: yurtfleet validate --connect", "Then build it with: yurtfleet apply"}
	text, err := f.text(header, true)
	return text + moreKeys, err
}

// countHosts counts the hosts with their ranges expanded, by parsing them.
// They are all listed as edge hosts, because an inventory without masters is not checked against the default pod range.
func (f *File) countHosts() int {
	workers := File{Hosts: Hosts{Edge: slices.Concat(f.Hosts.Master, f.Hosts.Cloud, f.Hosts.Edge)}}
	text, _ := workers.Text()
	inv, err := inventory.Parse(strings.NewReader(text), "", ".")
	if err != nil { // the caller reports it when it checks the whole file
		return 0
	}
	return len(inv.Hosts)
}
