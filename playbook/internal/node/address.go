package node

import (
	"cmp"
	"net"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
)

// Address returns the node's IP and its interface. Once the host has joined, the IP changes only if it FollowsDHCP.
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
	if link := cmp.Or(n.Host.NodeInterface, marks.Interface); err != nil && n.FollowsDHCP() && marks.Interface == link && link != "" {
		return facts.ChooseAddress(n.Facts.Addresses, "", link, cmp.Or(reported, n.route.Host))
	}
	return address, err
}

// FollowsDHCP reports whether the node's IP is whichever its interface has now. A master's is fixed, as certificates and etcd hold it.
func (n *Node) FollowsDHCP() bool { return !n.IsMaster() && !n.IsInherited() && n.Host.NodeIP == "" }

// JoinedIP returns the IP that the node's files name. It stays the same when DHCP gives the node another.
func (n *Node) JoinedIP() string {
	if n.FollowsDHCP() {
		return cmp.Or(n.Facts.Journal.Marks.IP, n.IP())
	}
	return n.IP()
}

// IP returns the node's IP. It ignores Address's error, which preflight has reported before any step runs.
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

// AsMaster returns a master's addresses: once it has joined, those that its certificate was made for.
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
