// Package stub builds the State of a run from stub hosts, for tests of decisions and of timing.
// A stub answers the facts script with text and keeps count of its lock. It runs nothing, and there is no API.
package stub

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/internal/clock"
	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/relay"
	"github.com/yurtfleet/yurtfleet/transport"
)

// The cluster is called Name, and runs Version. A host that is behind has OldVersion.
const (
	Name       = "prod"
	Version    = "1.33.5"
	OldVersion = "1.33.1"
	// Silence is how long it takes to give up on a host that is off.
	Silence = 2 * time.Minute
)

// A Fleet is a State, and the stubs behind its hosts.
type Fleet struct {
	*fleet.State
	t     *testing.T
	stubs map[string]*Host // by name, and by address
}

// New lists hosts that have not been asked yet, as in "m1=ours e1=ours,behind e2".
//
// A name gives the role: m1 is a master, c1 a cloud host, and any other an edge host. A worker's
// pool and site are what comes before a dash in its name. Without one it is in the pool "shop", and at no site.
//
// A host is blank, unless it is ours, adopted, inherited or has k3s. Other traits add to that:
//
//	other        its cluster has another CA
//	renamed      its cluster has another name
//	unnamed      its journal lacks the cluster's name
//	moved        it has been given another cluster's CA since we joined it
//	behind       it runs OldVersion
//	hub          we have installed yurthub
//	foreign-hub  something else has
//	joining      a run has died in its join
//	open         a run has died in a later change
//	resetting    its reset is past the point of no return
//	damaged      its journal is
//	cri-o        that is its runtime
//	supplier     it has an upload that its neighbours may want
//	off          it is silent
//	refusing     it refuses the login
//	late         Gathered does not ask it
//	unselected   the run is not for it
//	nameless     the inventory has only its address
func New(t *testing.T, hosts string) *Fleet {
	f := &Fleet{t: t, stubs: map[string]*Host{}}
	inv := &inventory.Inventory{Cluster: inventory.Cluster{Name: Name}}
	cas := map[bool]string{false: caOf(t, Name), true: caOf(t, "other")}
	var selected []inventory.Host
	for i, field := range strings.Fields(hosts) {
		name, traits, _ := strings.Cut(field, "=")
		h := &Host{t: t, name: name, traits: strings.FieldsFunc(traits, func(r rune) bool { return r == ',' })}
		h.listed = h.listing(fmt.Sprintf("10.0.%d.%d", i/250, i%250+1))
		h.facts = h.describe(cas)
		f.stubs[name], f.stubs[h.listed.Address] = h, h
		inv.Hosts = append(inv.Hosts, h.listed)
		if !h.is("unselected") {
			selected = append(selected, h.listed)
		}
	}
	c := cluster.New(inv, time.Minute)
	c.Tell = func(playbook.Event) {}
	f.State = &fleet.State{Cluster: c, Hosts: fleet.New(c, selected, f.dial), Relays: relay.NewSet(inv, f.dial, 0, &c.Secrets)}
	t.Cleanup(f.Relays.Close)
	return f
}

// Gathered is New with the facts at hand. From then on, any use of a connection fails the test.
func Gathered(t *testing.T, hosts string) *Fleet {
	f := New(t, hosts)
	for _, h := range f.Hosts {
		stub := f.stubs[h.Host.Address]
		if !stub.is("late") {
			stub.Delay = 0
			if h.Asked, h.Err = true, h.Observe(t.Context()); h.Err != nil {
				h.End(fleet.OutcomeOf(playbook.ObserveStep, h.Err))
			}
		}
		stub.sealed = true
	}
	return f
}

// Unbuilt has the run want a new cluster.
func (f *Fleet) Unbuilt() *Fleet {
	spec, err := cluster.NewSpec(inventory.Cluster{Name: Name, Kubernetes: Version, OpenYurt: "1.7.0"})
	require.NoError(f.t, err)
	f.Cluster.Spec, f.Cluster.Kubernetes = spec, true
	return f
}

// Running has the run find the cluster that we built, with a Ready Node for each host that is part of it, and want no change to it.
func (f *Fleet) Running() *Fleet {
	c := f.Unbuilt().Cluster
	c.Found.ID, c.Found.Spec, c.Found.Version = ID(f.t, Name), c.Spec, Version
	c.Found.Owned = cluster.Owned{Format: 1, OpenYurt: c.Spec.OpenYurt, Repository: c.Spec.OpenYurtRepository, HubChart: true}
	for _, h := range f.Hosts {
		if stub := f.stubs[h.Host.Address]; stub.isNode() && !stub.is("other") {
			f.Nodes = append(f.Nodes, stub.object())
		}
	}
	slices.SortFunc(f.Nodes, func(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	return f
}

// Foreign is Running for a cluster that something else has built.
func (f *Fleet) Foreign() *Fleet {
	c := f.Running().Cluster
	c.Found.Spec.Foreign, c.Spec.Foreign = true, true
	return f
}

// Stub returns the stub of that name.
func (f *Fleet) Stub(name string) *Host { return f.stubs[name] }

// Host returns the run's host of that name.
func (f *Fleet) Host(name string) *fleet.Host {
	return f.Hosts.Where(func(h *fleet.Host) bool { return h.Host.Address == f.stubs[name].listed.Address })[0]
}

// Names lists hosts, as in "m1 e1".
func Names(hosts fleet.Hosts) string { return strings.Join(hosts.Names(), " ") }

// Results lists the hosts' results, as in "m1=ok e1=changed".
func (f *Fleet) Results() string {
	var results []string
	for _, h := range f.Hosts {
		results = append(results, fmt.Sprintf("%s=%s", h, h.Outcome.Result))
	}
	return strings.Join(results, " ")
}

// ID is the hash of a cluster's CA: that of Name, or of "other".
func ID(t *testing.T, name string) string { return hashOf(t, caOf(t, name)) }

func hashOf(t *testing.T, ca string) string {
	id, err := kube.HashCA([]byte(ca))
	require.NoError(t, err)
	return id
}

func caOf(t *testing.T, name string) string {
	seed := sha256.Sum256([]byte(name))
	key, template := ed25519.NewKeyFromSeed(seed[:]), &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, err := x509.CreateCertificate(nil, template, template, key.Public(), key)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

// A Host is a stub, and the connection to it.
type Host struct {
	node.Conn // nil: a stub takes no uploads, and forwards nothing
	// Delay is how long its login takes.
	Delay time.Duration

	t           *testing.T
	name, facts string
	traits      []string
	listed      inventory.Host
	sealed      bool

	mutex                        sync.Mutex
	off, locked, closed, hasShed bool
}

func (h *Host) is(trait string) bool { return slices.Contains(h.traits, trait) }

func (h *Host) isNode() bool { return h.is("ours") || h.is("adopted") || h.is("inherited") }

func (h *Host) version() string {
	if h.is("behind") {
		return OldVersion
	}
	return Version
}

func (h *Host) listing(address string) inventory.Host {
	known := "ours adopted inherited k3s other renamed unnamed moved behind hub foreign-hub joining open resetting damaged cri-o supplier off refusing late unselected nameless"
	require.Subset(h.t, strings.Fields(known), h.traits)
	listed := inventory.Host{Name: h.name, Address: address, Role: inventory.Edge, Pool: "shop"}
	if pool, _, found := strings.Cut(h.name, "-"); found {
		listed.Pool, listed.Site = pool, pool
	}
	switch h.name[0] {
	case 'm':
		listed.Role, listed.Pool = inventory.Master, ""
	case 'c':
		listed.Role = inventory.Cloud
	}
	if h.is("nameless") {
		listed.Name = ""
	}
	if h.off = h.is("off"); h.off {
		h.Delay = Silence
	}
	return listed
}

// describe returns what the facts script prints. cas has the two clusters' CAs, by whether it is the other.
func (h *Host) describe(cas map[bool]string) string {
	var text strings.Builder
	fact := func(holds bool, key string, values ...string) {
		for line := range strings.Lines(strings.Join(values, "\n")) {
			if holds {
				fmt.Fprintf(&text, "%s\t%s\n", key, strings.TrimSuffix(line, "\n"))
			}
		}
	}
	hasJoined := h.isNode() || h.is("joining")
	journal := h.journal(hashOf(h.t, cas[h.is("other")]))
	fact(true, "hostname", h.name)
	fact(true, "machine", "x86_64")
	fact(true, "machine-id", h.name)
	fact(true, "address", "eth0 "+h.listed.Address+"/16")
	fact(journal != nil, "journal", append([]string{"format\t2"}, journal...)...)
	fact(journal != nil, "journal-state", "sound")
	fact(journal != nil, "state", "yes")
	fact(hasJoined, "kubelet-conf", "yes")
	fact(hasJoined, "trace", "kubeadm /etc/kubernetes/kubelet.conf")
	fact(hasJoined, "ca", cas[h.is("other") || h.is("moved")])
	fact(hasJoined && h.listed.Role == inventory.Master, "api-server", h.listed.Address+":6443")
	fact(h.is("k3s"), "trace", "k3s /usr/local/bin/k3s")
	fact(h.is("hub") || h.is("foreign-hub"), "hub", "unit")
	fact(h.is("resetting"), "resetting", "uid")
	fact(h.is("cri-o"), "cri-socket", "unix:///run/crio/crio.sock")
	fact(h.is("supplier"), "stored", strings.Repeat("a", 64))
	return text.String()
}

func (h *Host) journal(clusterID string) (lines []string) {
	add := func(holds bool, kind, name, prior string) {
		if holds {
			lines = append(lines, strings.Join([]string{kind, name, prior, "some-step"}, "\t"))
		}
	}
	mark := func(holds bool, key, value string) { add(holds, "mark", key, value) }
	joined, isMaster, clusterName := h.is("ours") || h.is("joining"), h.listed.Role == inventory.Master, Name
	if h.is("renamed") {
		clusterName = "staging"
	}
	mark(joined || h.is("adopted") || h.is("hub"), "name", h.name)
	mark((joined || h.is("adopted")) && !h.is("unnamed"), "cluster-name", clusterName)
	mark(h.is("adopted"), "adopted", clusterID)
	mark(joined, "cluster", clusterID)
	mark(joined, "kubeadm", h.version())
	mark(joined, "kubelet", h.version())
	mark(joined && isMaster, "api-server", h.listed.Address+":6443")
	mark(joined && isMaster, "etcd-address", h.listed.Address)
	add(joined, "tree", "/etc/kubernetes", "-")
	add(h.is("hub"), "path", "/etc/systemd/system/"+node.HubUnit, "-")
	if lines != nil && !h.is("joining") {
		lines = append(lines, "commit")
	}
	add(h.is("open"), "path", "/etc/half-done", "-")
	if h.is("damaged") {
		lines = append(lines, "garbage")
	}
	return lines
}

func (h *Host) object() *corev1.Node {
	object := &corev1.Node{}
	object.Name, object.Labels = h.name, map[string]string{}
	if h.listed.Role == inventory.Master {
		object.Labels[kube.ControlPlaneLabel] = ""
	} else if h.is("hub") || h.is("foreign-hub") {
		object.Labels[kube.PoolLabel], object.Labels[kube.EdgeLabel] = h.listed.Pool, "true"
	}
	object.Status.NodeInfo.KubeletVersion = "v" + h.version()
	object.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: h.listed.Address}}
	object.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	return object
}

func (f *Fleet) dial(ctx context.Context, target transport.Target) (node.Conn, error) {
	h := f.stubs[target.Address]
	switch err := h.wait(ctx, h.Delay); {
	case err != nil:
		return nil, err
	case h.is("off"):
		return nil, transport.ErrUnreachable
	case h.is("refusing"):
		return nil, errors.New("permission denied")
	}
	return h, nil
}

func (h *Host) wait(ctx context.Context, delay time.Duration) error {
	if h.sealed {
		h.t.Errorf("the connection to %s was used after its facts were gathered", h.name)
	}
	return clock.Sleep(ctx, delay)
}

// Query implements node.Conn.
func (h *Host) Query(ctx context.Context, command transport.Command) (transport.Result, error) {
	if h.read(&h.off) {
		return transport.Result{}, cmp.Or(h.wait(ctx, Silence), transport.ErrLinkLost)
	}
	if err := h.wait(ctx, 0); err != nil {
		return transport.Result{}, err
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.closed {
		h.t.Errorf("the connection to %s was used after it was closed", h.name)
	}
	calls := func(function string) bool { // a call starts its line, and a definition has brackets
		return strings.Contains(command.Script, "\n"+function+" ") || strings.Contains(command.Script, "\n"+function+"\n")
	}
	h.hasShed = h.hasShed || calls("drop_installed")
	var answer string
	switch {
	case calls("facts"):
		answer = h.facts
	case calls("take_lease"), calls("renew_lease"):
		h.locked, answer = true, "boot-id\n"
	case calls("release_lease"):
		h.locked = false
	}
	return transport.Result{Stdout: []byte(answer)}, nil
}

// RunDetached implements node.Conn.
func (h *Host) RunDetached(ctx context.Context, command transport.Command) (transport.Result, error) {
	return h.Query(ctx, command)
}

// Route implements node.Conn.
func (h *Host) Route() transport.Route { return transport.Route{Host: h.listed.Address} }

// Close implements node.Conn.
func (h *Host) Close() error {
	h.set(&h.closed)
	return nil
}

// SwitchOff silences a host that has answered.
func (h *Host) SwitchOff() { h.set(&h.off) }

// IsLocked reports whether the run holds the host's lease.
func (h *Host) IsLocked() bool { return h.read(&h.locked) }

// IsClosed reports whether the run has hung up.
func (h *Host) IsClosed() bool { return h.read(&h.closed) }

// HasShed reports whether the host was told to drop its uploads.
func (h *Host) HasShed() bool { return h.read(&h.hasShed) }

func (h *Host) read(flag *bool) bool {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return *flag
}

func (h *Host) set(flag *bool) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	*flag = true
}
