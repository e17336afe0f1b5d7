package node

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
)

// ClusterName returns the name of the cluster in which we have joined or adopted the host, or "" if it is unknown.
func (n *Node) ClusterName() string {
	if !n.HasJoined() && !n.IsAdopted() {
		return ""
	}
	if name := n.Facts.Journal.Marks.ClusterName; name != "" {
		return name
	}
	// A journal of format 1 has no such mark, but the API's made-up name holds the cluster's.
	names := n.apiAddresses()
	if certificate := n.Facts.APICertificate; certificate != nil {
		names = append(names, certificate.DNSNames...)
	}
	for _, apiName := range names {
		if name, found := strings.CutSuffix(apiName, cluster.APINameSuffix); found {
			return name
		}
	}
	return ""
}

// apiAddresses are the names and addresses by which the node reaches its masters.
func (n *Node) apiAddresses() []string {
	addresses := strings.Fields(strings.Join(n.Facts.HostsBlock, " "))
	if server, err := url.Parse(n.Facts.KubeletServer); err == nil && server.Hostname() != "" {
		addresses = append(addresses, server.Hostname())
	}
	return addresses
}

// HasOtherClusterName reports whether the inventory names its cluster, and the host's is known to be named otherwise.
func (n *Node) HasOtherClusterName() bool {
	name, wanted := n.ClusterName(), n.Cluster.Name
	return name != "" && wanted != "" && name != wanted
}

// JoinedID is the hash of the CA of the cluster to which we have joined the host for good, or in which we have adopted it.
func (n *Node) JoinedID() string {
	committed := n.Facts.Journal.Committed
	return cmp.Or(committed.Cluster, committed.Adopted)
}

// HasOtherCA reports whether the host belongs to another cluster than the one that the run has found.
func (n *Node) HasOtherCA() bool {
	return n.JoinedID() != "" && n.Cluster.Found.ID != "" && n.JoinedID() != n.Cluster.Found.ID
}

// CheckMembership fails for a node of ours, unless it is known to be one of the inventory's cluster.
// Its CA shows that. With no master to compare it with, its cluster's name or its masters' addresses must do.
func (n *Node) CheckMembership() error {
	joined, name := n.JoinedID(), n.ClusterName()
	switch found := n.Cluster.Found.ID; {
	case found != "":
		if ca := cmp.Or(joined, n.Facts.Journal.Marks.Cluster, found); ca != found {
			return fmt.Errorf("the host is a node of another cluster, whose CA is %s", ca)
		}
	case n.HasOtherClusterName():
		return fmt.Errorf("the host is a node of the cluster %s, and the inventory is for %s", name, n.Cluster.Name)
	case joined != "" && (name == "" || n.Cluster.Name == "") && !n.dialsListedMaster():
		return fmt.Errorf("no master runs the inventory's cluster, and nothing shows that this node of %s belongs to it", cmp.Or(name, "some cluster"))
	}
	return nil
}

func (n *Node) dialsListedMaster() bool {
	endpoint, _, _ := net.SplitHostPort(n.Cluster.Inventory.Cluster.Endpoint) // there may be none
	listed := []string{endpoint}
	for _, h := range n.Cluster.Inventory.Hosts {
		if h.Role != inventory.Master { // which come first
			break
		}
		listed = append(listed, h.Address, h.NodeIP, h.AdvertiseAddress, h.PublicAddress)
	}
	return slices.ContainsFunc(n.apiAddresses(), func(address string) bool { return slices.Contains(listed, address) })
}
