// Package node is a host as a target of steps: its facts, its journal, and the
// resources that steps declare on it.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
	"github.com/yurtfleet/yurtfleet/transport"
)

// A Step changes a host.
type Step = playbook.Step[*Node]

// A Node is one host during one run. Only its own track may use it, but for
// Connect, Lock, Query, RunOnce and DialAPI.
type Node struct {
	Host    *inventory.Host
	Cluster *cluster.Cluster
	Facts   Facts
	// Name is empty until the first Observe, unless the inventory gives it.
	Name string
	// Touched tells whether an earlier step had a change to make.
	Touched bool
	// NoRollback keeps the host from rolling this run back by itself.
	NoRollback bool

	dialer      Dialer
	dial        sync.Once
	conn        Conn
	dialErr     error
	holder      string
	lease       lease
	step        string
	transaction transaction
	adopted     bool
	artifacts   map[artifact.Ref]artifact.Artifact
	// pulls are the images that the host must get by itself.
	pulls map[artifact.Ref]bool
	// verified holds the digests of the artifacts that this run has put in the store, or found whole there.
	verified sync.Map
	// site is nil for a host without neighbours in this run.
	// Route tells a host that has no name yet from others at the same address.
	Route         string
	site          *Site
	neighbourhood neighbourhood
}

// New returns a node that connects when it is first observed. Its locks name holder, from ThisRun.
func New(host *inventory.Host, c *cluster.Cluster, dialer Dialer, holder string) *Node {
	if host.Name != "" { // also if it is not selected, or does not answer
		c.Claims.Add(nameKey(host.Name), cluster.Claimant{Host: host})
	}
	return &Node{Host: host, Cluster: c, Name: host.Name, dialer: dialer, holder: holder}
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

func (n *Node) String() string { return cmp.Or(n.Name, n.Host.String()+n.Route) }

// Connect logs in, once: later callers share the first one's attempt.
func (n *Node) Connect(ctx context.Context) error {
	n.dial.Do(func() { n.conn, n.dialErr = n.dialer(ctx, Target(n.Host)) })
	return n.dialErr
}

// Conn is for work that is no step. It is set once Connect has succeeded.
func (n *Node) Conn() Conn { return n.conn }

// LoginUser is the account that we log in to, once Connect has succeeded.
func (n *Node) LoginUser() string { return n.conn.Route().User }

// Observe connects if need be, gathers the facts, and makes sure that this is the host we mean.
func (n *Node) Observe(ctx context.Context) error {
	if err := n.Connect(ctx); err != nil {
		return err
	}
	lines := []script.Line{script.Facts(cmp.Or(n.Host.CRISocket, ContainerdSocket))}
	if n.IsMaster() {
		lines = append(lines, script.AdminFacts())
	}
	output, err := n.Query(ctx, lines...)
	if err != nil {
		return fmt.Errorf("gather facts: %w", err)
	}
	values := ParseValues(string(output))
	facts, err := parseFacts(values)
	if err != nil {
		return err
	}
	facts.Journal = verifyJournal(&facts, values)
	if err := n.identify(facts); err != nil {
		return err
	}
	n.Facts = facts
	n.adopted = n.adopted || (facts.CA != "" && facts.Journal.Committed.Adopted == facts.CA)
	return nil
}

// When has the steps do nothing on a host of which the condition does not hold. A host's
// steps are listed before it has answered, so the choice cannot be made any earlier.
func When(condition func(*Node) bool, steps ...Step) []Step {
	guarded := slices.Clone(steps)
	for i, step := range steps {
		guarded[i].Check = func(n *Node) playbook.Change {
			if !condition(n) {
				return playbook.Change{}
			}
			return step.Check(n)
		}
	}
	return guarded
}

// Warn tells the user something about the host.
func (n *Node) Warn(format string, args ...any) {
	n.Cluster.Tell(playbook.Event{Kind: playbook.Warning, Target: n.String(), Message: fmt.Sprintf(format, args...)})
}

// Close hangs up.
func (n *Node) Close() {
	if n.conn != nil {
		_ = n.conn.Close() // nothing is in flight
	}
}

// IsMaster tells the host's role in the inventory.
func (n *Node) IsMaster() bool { return n.Host.Role == inventory.Master }

// IsUnreachable tells whether err means that a host did not answer.
func IsUnreachable(err error) bool {
	return errors.Is(err, transport.ErrUnreachable) || errors.Is(err, transport.ErrLinkLost)
}
