// Package node is a host as a target of steps: its facts, its journal, and the
// resources that steps declare on it.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/transport"
)

// A Step changes a host.
type Step = playbook.Step[*Node]

// A Node is one host during one run. Only its own track may use it, but for
// Connect, Query, RunOnce and DialAPI.
type Node struct {
	Host    *inventory.Host
	Cluster *cluster.Cluster
	Facts   Facts
	// Name is empty until the first Observe, unless the inventory gives it.
	Name string
	// Touched tells whether this run has changed the host.
	Touched bool

	dialer    *transport.Dialer
	dial      sync.Once
	conn      *transport.Conn
	dialErr   error
	surveyed  *error
	step      string
	artifacts map[artifact.Ref]artifact.Artifact
}

// New returns a node that connects when it is first observed.
func New(host *inventory.Host, c *cluster.Cluster, dialer *transport.Dialer) *Node {
	if host.Name != "" { // ahead of any host that merely has this for its host name
		c.Claim("the name "+host.Name, host)
	}
	return &Node{Host: host, Cluster: c, Name: host.Name, dialer: dialer}
}

// Target says how SSH reaches the host.
func Target(host *inventory.Host) transport.Target {
	ssh := host.SSH
	return transport.Target{
		Address: host.Address, Port: ssh.Port, User: ssh.User, KeyFile: ssh.KeyFile, Key: []byte(ssh.Key), Jump: ssh.Jump,
		ConfigFile: ssh.Config, KnownHosts: ssh.KnownHosts, StrictHostKeys: ssh.StrictHostKeys, HostKeyAlias: ssh.HostKeyAlias,
		Password: string(ssh.Password), SudoPassword: string(ssh.SudoPassword),
	}
}

func (n *Node) String() string { return cmp.Or(n.Name, n.Host.String()) }

// Connect logs in, once: later callers share the first one's attempt.
func (n *Node) Connect(ctx context.Context) error {
	n.dial.Do(func() { n.conn, n.dialErr = n.dialer.Dial(ctx, Target(n.Host)) })
	return n.dialErr
}

// Conn is for work that is no step. It is set once Connect has succeeded.
func (n *Node) Conn() *transport.Conn { return n.conn }

// Survey observes ahead of the node's track, whose first Observe then costs nothing.
func (n *Node) Survey(ctx context.Context) error {
	err := n.Observe(ctx)
	n.surveyed = &err
	return err
}

// Observe connects if need be, gathers the facts, and makes sure that this is the host we mean.
func (n *Node) Observe(ctx context.Context) error {
	if surveyed := n.surveyed; surveyed != nil {
		n.surveyed = nil
		return *surveyed
	}
	if err := n.Connect(ctx); err != nil {
		return err
	}
	output, err := n.Query(ctx, Call("facts", cmp.Or(n.Host.CRISocket, ContainerdSocket)))
	if err != nil {
		return fmt.Errorf("gather facts: %w", err)
	}
	facts, err := parseFacts(string(output))
	if err != nil {
		return err
	}
	if err := n.identify(facts); err != nil {
		return err
	}
	n.Facts = facts
	return nil
}

func (n *Node) identify(facts Facts) error {
	recorded := facts.Journal.Marks[MarkName]
	if n.Name != "" && recorded != "" && recorded != n.Name {
		return fmt.Errorf("the host at %s is the node %s, not %s\nhint: if hosts have swapped addresses, correct the inventory; to rename a node, reset it under its old name first",
			n.Host.Address, recorded, n.Name)
	}
	// Or a master could be reset like a worker, with no thought for etcd or for the nodes that it leaves behind.
	if facts.Journal.Committed[MarkAPIServer] != "" && !n.IsMaster() {
		return fmt.Errorf("the host is a master, and the inventory lists it as %s\nhint: list it as a master again, reset it, and then move it", n.Host.Role)
	}
	name := cmp.Or(n.Name, recorded, strings.ToLower(facts.Hostname))
	if first := n.Cluster.Claim("the machine "+facts.MachineID+facts.BootID+facts.Hostname, n.Host); first != n.Host {
		return fmt.Errorf("%s and %s are the same machine\nhint: list it once", first, n.Host)
	}
	if first := n.Cluster.Claim("the name "+name, n.Host); first != n.Host {
		return fmt.Errorf("the hosts at %s and %s would both be the node %s\nhint: give each a name in the inventory", first.Address, n.Host.Address, name)
	}
	n.Name = name
	return nil
}

// Close hangs up.
func (n *Node) Close() {
	if n.conn != nil {
		_ = n.conn.Close() // nothing is in flight
	}
}

// IsMaster tells the host's role in the inventory.
func (n *Node) IsMaster() bool { return n.Host.Role == inventory.Master }

// HasJoined tells whether kubeadm has made the host a node of some cluster, at our bidding.
func (n *Node) HasJoined() bool { return n.Facts.Journal.Marks[MarkCluster] != "" }

// Object returns the Node of the host's name, or nil if there is none or no API yet.
func (n *Node) Object() *corev1.Node {
	if api := n.Cluster.API(); api != nil {
		return api.Nodes.Get(n.Name)
	}
	return nil
}

// OwnsObject tells whether there is such a Node, and it was this machine that registered it.
func (n *Node) OwnsObject() bool {
	object := n.Object()
	return object != nil && registeredBy(object, &n.Facts, n.Facts.Journal.Marks[MarkCluster] == n.Cluster.ID())
}

func registeredBy(object *corev1.Node, host *Facts, hasJoined bool) bool {
	info := object.Status.NodeInfo
	if info.MachineID != host.MachineID {
		return false
	}
	// Clones of one disk share a machine id, so one that has not joined needs more than that.
	hasItsIP := slices.ContainsFunc(host.Addresses, func(a Address) bool { return a.IP.String() == kube.InternalIP(object) })
	return hasJoined || info.BootID == host.BootID || (hasItsIP && !kube.IsReady(object))
}

// IsUnreachable tells whether err means that a host did not answer.
func IsUnreachable(err error) bool {
	return errors.Is(err, transport.ErrUnreachable) || errors.Is(err, transport.ErrLinkLost)
}
