package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/transport"
)

// containerLinks matches the interfaces that container networks make.
var containerLinks = regexp.MustCompile(`^(docker|br-|virbr|lxcbr|lxdbr|podman|cni|flannel|cali|tunl|vxlan\.calico|cilium|kube-|nodelocaldns|hub-dummy|veth)`)

// Address returns the node's IP and its interface. Once the host has joined, only one that FollowsLease can have another.
func (n *Node) Address() (Address, error) {
	marks := n.Facts.Journal.Marks
	joinedWith, reported := marks.IP, ""
	if object := n.Object(); object != nil {
		reported = kube.InternalIP(object)
	}
	if n.IsInherited() {
		joinedWith = reported
	}
	address, err := chooseAddress(n.Facts.Addresses, cmp.Or(n.Host.NodeIP, joinedWith), n.Host.NodeInterface, n.route.Host)
	if link := cmp.Or(n.Host.NodeInterface, marks.Interface); err != nil && n.FollowsLease() && marks.Interface == link && link != "" {
		return chooseAddress(n.Facts.Addresses, "", link, cmp.Or(reported, n.route.Host))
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

// chooseAddress never guesses between equals: with several, only the one that SSH goes to stands out.
func chooseAddress(all []Address, wantIP, wantInterface, sshHost string) (Address, error) {
	candidates := slices.DeleteFunc(slices.Clone(all), func(a Address) bool {
		if wantIP == "" && wantInterface == "" {
			return containerLinks.MatchString(a.Interface)
		}
		return (wantIP != "" && a.IP.String() != wantIP) || (wantInterface != "" && a.Interface != wantInterface)
	})
	if i := slices.IndexFunc(candidates, func(a Address) bool { return a.IP.String() == sshHost }); i >= 0 {
		return candidates[i], nil
	}
	switch {
	case len(candidates) == 1:
		return candidates[0], nil
	case len(candidates) > 1:
		return Address{}, hint.Add(fmt.Errorf("the node's IP could be any of %s", describe(candidates)),
			"set nodeIP or nodeInterface for this host")
	case wantIP != "" || wantInterface != "":
		return Address{}, fmt.Errorf("the node's IP should be %s, but the host has %s", strings.TrimSpace(cmp.Or(wantIP, "the one")+" on "+cmp.Or(wantInterface, "some interface")), describe(all))
	}
	return Address{}, errors.New("the host has no IPv4 address for the node")
}

func describe(addresses []Address) string {
	var names []string
	for _, a := range addresses {
		names = append(names, fmt.Sprintf("%s (%s)", a.IP, a.Interface))
	}
	return cmp.Or(strings.Join(names, ", "), "no IPv4 address")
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
