package node

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
)

func TestCheckMembership(t *testing.T) {
	const (
		joined, adopted = "journal|mark|cluster|ca|s", "journal|mark|adopted|ca|s"
		named, dialsLab = "journal|mark|cluster-name|lab|s", "hosts|10.0.0.1 lab.yurtfleet.internal"
		dialsBalancer   = "kubelet-server|https://api.test:443"
	)
	for name, c := range map[string]struct {
		facts                           []string
		foundID, name, master, endpoint string
		refusal                         string
	}{
		"the master's CA":                {facts: []string{joined}, foundID: "ca"},
		"another CA":                     {facts: []string{joined, named}, foundID: "other", name: "lab", refusal: "another cluster"},
		"another CA, adopted":            {facts: []string{adopted}, foundID: "other", refusal: "another cluster"},
		"no master, and the name":        {facts: []string{joined, named}, name: "lab"},
		"no master, and another name":    {facts: []string{joined, named, dialsLab}, name: "staging", master: "10.0.0.1", refusal: "cluster lab"},
		"the name in format 1":           {facts: []string{joined, dialsLab}, name: "lab"},
		"another name in format 1":       {facts: []string{joined, dialsLab}, name: "staging", refusal: "cluster lab"},
		"no name, and a listed master":   {facts: []string{joined, dialsLab}, master: "10.0.0.1"},
		"no name, and another master":    {facts: []string{joined, dialsLab}, master: "10.0.0.2", refusal: "nothing shows"},
		"the inventory's load balancer":  {facts: []string{joined, dialsBalancer}, name: "lab", endpoint: "api.test:443"},
		"a load balancer, and no name":   {facts: []string{joined, dialsBalancer}, name: "lab", refusal: "nothing shows"},
		"a host that has joined nothing": {facts: []string{named}, name: "staging"},
	} {
		inv := &inventory.Inventory{
			Cluster: inventory.Cluster{Name: c.name, Endpoint: c.endpoint}, Hosts: []inventory.Host{{Role: inventory.Master, Address: c.master}},
		}
		n := Node{Cluster: cluster.New(inv, 0), Facts: *factsOf(t, append(append([]string{"journal|format|2"}, c.facts...), "journal|commit")...)}
		n.Cluster.Found.ID = c.foundID
		if err := n.CheckMembership(); c.refusal == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, c.refusal, name)
		}
	}
}
