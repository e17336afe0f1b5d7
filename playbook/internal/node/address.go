package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/transport"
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

// DialAPI connects to the API server on this master, at server (ip:port) as
// the master sees it: through SSH, or directly where sshd forbids that.
func (n *Node) DialAPI(ctx context.Context, server string) (net.Conn, error) {
	conn, err := n.conn.DialContext(ctx, "tcp", server)
	if !errors.Is(err, transport.ErrForwardingDenied) {
		return conn, err
	}
	_, port, _ := net.SplitHostPort(server)
	const timeout = 10 * time.Second
	conn, err = (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", net.JoinHostPort(n.route.Host, port))
	if err != nil {
		return nil, fmt.Errorf("sshd forbids forwarding, and the API's port is not open either: %w", err)
	}
	return conn, nil
}

// DirectAddress is the best guess at how the workstation reaches a master without SSH.
func (n *Node) DirectAddress() string {
	if route := n.route; route.Jump == "" {
		return cmp.Or(n.Host.PublicAddress, route.Host)
	}
	return cmp.Or(n.Host.PublicAddress, n.APIAddress())
}
