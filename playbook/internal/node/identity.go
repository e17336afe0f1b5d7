package node

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
)

// identify checks that this is the host we mean, and registers its name and machine id so that duplicates are found.
func (n *Node) identify(found facts.Facts) error {
	recorded := found.Journal.Marks.Name
	if n.Name != "" && recorded != "" && recorded != n.Name {
		return hint.Add(fmt.Errorf("the host at %s is the node %s, not %s", cmp.Or(n.Host.Address, "the end of its tunnel"), recorded, n.Name),
			"if hosts have swapped addresses, correct the inventory; to rename a node, reset it under its old name first")
	}
	// Or a master could be reset like a worker, with no thought for etcd or for the nodes that it leaves behind.
	if found.Journal.Committed.APIServer != "" && !n.IsMaster() {
		return hint.Add(fmt.Errorf("the host is a master, and the inventory lists it as %s", n.Host.Role),
			"list it as a master again, reset it, and then move it")
	}
	if n.Name == "" {
		n.Name = cmp.Or(recorded, found.KubeletName, strings.ToLower(found.Hostname))
	}
	claimant := cluster.Claimant{Host: n.Host, Joined: found.Journal.Committed.Cluster != "" || found.KubeletName == n.Name}
	for _, what := range []string{machineKey(&found), nameKey(n.Name), idKey(&found)} {
		n.Cluster.Claims.Add(what, claimant)
	}
	return nil
}

func machineKey(f *facts.Facts) string { return "machine " + f.MachineID + f.BootID + f.Hostname }
func nameKey(name string) string       { return "name " + name }
func idKey(f *facts.Facts) string      { return "id " + f.MachineID }

// CheckUnique fails if another host of the run is the same machine, or has the same name.
// Both hosts fail, unless only one has joined.
func (n *Node) CheckUnique() error {
	self := cluster.Claimant{Host: n.Host}
	if others := n.Cluster.Claims.Rivals(machineKey(&n.Facts), n.Host); others != nil {
		return hint.Add(fmt.Errorf("%s and %s are the same machine", self, others[0]), "list it once")
	}
	for _, other := range n.Cluster.Claims.Rivals(nameKey(n.Name), n.Host) {
		if other.Joined || !n.IsNode() {
			return hint.Add(fmt.Errorf("%s and %s would both be the node %s", self, other, n.Name),
				"give each a name of its own in the inventory")
		}
	}
	return nil
}

// MachineIDDuplicate names another machine, of this run or of the cluster, with the same machine id, as clones of one disk have.
func (n *Node) MachineIDDuplicate() string {
	if n.Facts.MachineID == "" || n.Cluster.Claims.Rivals(machineKey(&n.Facts), n.Host) != nil { // CheckUnique reports that
		return ""
	}
	if others := n.Cluster.Claims.Rivals(idKey(&n.Facts), n.Host); others != nil {
		return others[0].String()
	}
	for _, name := range n.Cluster.NodesWithMachineID(n.Facts.MachineID) {
		if name != n.Name {
			return "the Node " + name
		}
	}
	return ""
}
