package node

import (
	"cmp"
	"net"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
)

// Address returns the node's IP and its interface. Once the host has joined, only one that FollowsLease can have another.
func (n *Node) Address() (facts.Address, error) {
	marks := n.Facts.Journal.Marks
	joinedWith, reported := marks.IP, ""
	if object := n.Object(); object != nil {
		reported = kube.InternalIP(object)
	}
	if n.IsInherited() {
		joinedWith = reported
	}
	address, err := facts.ChooseAddress(n.Facts.Addresses, cmp.Or(n.Host.NodeIP, joinedWith), n.Host.NodeInterface, n.route.Host)
	if link := cmp.Or(n.Host.NodeInterface, marks.Interface); err != nil && n.FollowsLease() && marks.Interface == link && link != "" {
		return facts.ChooseAddress(n.Facts.Addresses, "", link, cmp.Or(reported, n.route.Host))
	}
	return address, err
}

// FollowsLease tells whether the node's IP is whichever its interface has. A master's is in certificates, and in etcd.
func (n *Node) FollowsLease() bool { return !n.IsMaster() && !n.IsInherited() && n.Host.NodeIP == "" }

// JoinedIP is what the node's files name. It stays the same when the node follows a lease.
func (n *Node) JoinedIP() string {
	if n.FollowsLease() {
		return cmp.Or(n.Facts.Journal.Marks.IP, n.IP())
	}
	return n.IP()
}

// IP is Address for steps, which run only after preflight has found one.
func (n *Node) IP() string {
	address, _ := n.Address()
	return address.IP.String()
}

// APIAddress is the IP that a master's API server advertises.
func (n *Node) APIAddress() string {
	recorded, _, _ := net.SplitHostPort(cmp.Or(n.Facts.Journal.Marks.APIServer, n.APIServer()))
	if address := cmp.Or(recorded, n.Host.AdvertiseAddress); address != "" {
		return address
	}
	return n.IP()
}

// AsMaster gives a master's addresses: once it has joined, those that its certificate was made for.
func (n *Node) AsMaster() cluster.Master {
	master := cluster.Master{Name: n.Name, Address: n.APIAddress(), PublicAddress: n.Host.PublicAddress}
	if n.HasJoined() {
		master.PublicAddress = n.Facts.Journal.Marks.PublicAddress
	}
	return master
}

// DirectAddress is the best guess at how the workstation reaches a master without SSH.
func (n *Node) DirectAddress() string {
	if n.route.Jump == "" {
		return cmp.Or(n.Host.PublicAddress, n.route.Host)
	}
	return cmp.Or(n.Host.PublicAddress, n.APIAddress())
}
