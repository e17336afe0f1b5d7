// Package cluster is the cluster as a target of steps, and what all hosts of a run share.
package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/internal/redact"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
)

// The ConfigMap in kube-system, and its key, that hold the Spec.
const (
	recordName = "yurtfleet"
	recordKey  = "cluster.json"
)

// A Step changes the cluster.
type Step = playbook.Step[*Cluster]

// A Cluster is one that runs, or is about to be built. Its exported fields are
// set before the first step, and only Facts changes afterwards.
type Cluster struct {
	Inventory *inventory.Inventory
	Spec      Spec
	Addons    []Addon
	Intent
	Found
	// FoundID is the CA hash of the cluster that was running when the run began, if any.
	FoundID string
	// WantedName is what the cluster must be called. It is empty if any name will do.
	WantedName string
	Masters    []Master
	Artifacts  artifact.Source
	// ReadyTimeout bounds each wait for something to turn ready.
	ReadyTimeout time.Duration
	// Secrets masks all that the run shows. Steps add to it what they make.
	Secrets redact.Redactor
	// Facts are for the cluster's own steps.
	Facts  Facts
	Claims Claims
	// Tell reports what no step's start or end shows.
	Tell func(playbook.Event)
	// LockMasters stands for a lock on the cluster, which has none of its own. A run that builds one has them all locked.
	LockMasters func(context.Context) error

	// builtRepository is OpenYurt's as the Spec had it, before any install.
	builtRepository string
	// recorded is the Spec as the cluster's record has it by now.
	recorded    atomic.Pointer[Spec]
	connection  atomic.Pointer[connection]
	mastersTurn chan struct{}
	rollout     rollout
	owned       atomic.Pointer[Owned]
}

// Intent is what a run may do with a cluster that runs.
type Intent struct {
	// Converts gives plain nodes a hub. Installs is true if OpenYurt is new to the cluster too.
	Converts, Installs bool
	// Applies is for apply and plan, which alone begin an upgrade and see to all add-ons.
	Applies bool
	// InPlace is for the plays that take nodes as they are: convert, revert and adopt.
	InPlace bool
	// IsOperator is true for a run on behalf of the YurtCluster resource, whose HubVersion may differ from yurt-manager's.
	IsOperator bool
	HubVersion string
	// Token is set for a join with nothing but a bootstrap token.
	Token *Token
}

// A Token join reaches the API at Server, as host:port, and sees only the named Nodes.
type Token struct {
	Server, Value string
	Nodes         []string
}

// Found is what others have put in the cluster.
type Found struct {
	// Network is a foreign cluster's pod network, if a DaemonSet runs it.
	Network kube.Addon
	// Manager is yurt-manager's Deployment, wherever it is or will be.
	Manager           kube.Workload
	HasForeignManager bool
	HasOperator       bool
}

// New returns a cluster of which nothing is known yet.
func New(inv *inventory.Inventory, readyTimeout time.Duration) *Cluster {
	return &Cluster{
		Inventory: inv, WantedName: inv.Cluster.Name, ReadyTimeout: readyTimeout, mastersTurn: make(chan struct{}, 1),
		Found: Found{Manager: kube.Workload{Namespace: "kube-system", Name: "yurt-manager"}}, // its Raven controllers assume this namespace
	}
}

// Connect makes API usable.
func (c *Cluster) Connect(ctx context.Context, kubeconfig *clientcmdapi.Config, dial kube.DialFunc) error {
	api, err := kube.New(kubeconfig, dial)
	if err != nil {
		return err
	}
	id, err := api.CAHash()
	if err != nil {
		return err
	}
	fresh := &connection{api: api, id: id, stop: func() {}}
	if err := c.Within(ctx, "an answer from the API", func(ctx context.Context) error { return fresh.greet(ctx, c.Token) }); err != nil {
		fresh.stop()
		return fmt.Errorf("reach the cluster's API: %w", err)
	}
	c.Close()
	c.connection.Store(fresh)
	return nil
}

// Record stores the Spec in a cluster that we have just built, or begin to upgrade.
func (c *Cluster) Record(ctx context.Context) error {
	if err := c.write(ctx, c.Spec); err != nil {
		return err
	}
	return c.API().ShowToJoiners(ctx, recordName)
}

func (c *Cluster) write(ctx context.Context, spec Spec) error {
	record, err := json.MarshalIndent(spec, "", "  ")
	if err != nil {
		return err
	}
	if err := c.API().WriteConfig(ctx, recordName, recordKey, string(record)); err != nil {
		return err
	}
	c.recorded.Store(&spec)
	return nil
}

// RawRecord reads all of the cluster's record, for a backup.
func (c *Cluster) RawRecord(ctx context.Context) (map[string]string, error) {
	record, err := c.API().ConfigMap(ctx, recordName)
	if record == nil {
		return nil, err
	}
	return record.Data, nil
}

// Recall makes this the cluster of a backup's record.
func (c *Cluster) Recall(record map[string]string) (err error) {
	if c.Spec, err = parseSpec(record[recordKey]); err != nil {
		return err
	}
	if err := c.noteOwned(record[ownedKey]); err != nil {
		return err
	}
	if owned := c.Owned(); owned.OpenYurt != "" {
		c.Spec.OpenYurt, c.Spec.OpenYurtRepository = owned.OpenYurt, owned.Repository
	}
	return c.noteControlPlane(record[controlPlaneKey])
}

// LeavesNodesToOperator tells whether OpenYurt's part of the nodes is, for this run, someone else's business.
func (c *Cluster) LeavesNodesToOperator() bool { return c.HasOperator && !c.IsOperator }

// OwnsManager tells whether yurt-manager is ours, or about to be.
func (c *Cluster) OwnsManager() bool { return c.Spec.HasOpenYurt() && !c.HasForeignManager }

// API is nil until the control plane is up.
func (c *Cluster) API() *kube.Client {
	if current := c.connection.Load(); current != nil {
		return current.api
	}
	return nil
}

// ID is the hash of the CA, once API is set.
func (c *Cluster) ID() string { return c.connection.Load().id }

// Nodes is empty while there is no API.
func (c *Cluster) Nodes() []*corev1.Node {
	if api := c.API(); api != nil {
		return api.Nodes.List()
	}
	return nil
}

// Close ends the watch on the Nodes.
func (c *Cluster) Close() {
	if current := c.connection.Load(); current != nil {
		current.stop()
	}
}

// IsAllInOne tells whether there are only masters, which must then run workloads.
func (c *Cluster) IsAllInOne() bool {
	return !slices.ContainsFunc(c.Inventory.Hosts, func(h inventory.Host) bool { return h.Role != inventory.Master }) &&
		!slices.ContainsFunc(c.Nodes(), func(n *corev1.Node) bool {
			return n.Labels[RoleLabel(inventory.Edge)] != "" || n.Labels[RoleLabel(inventory.Cloud)] != ""
		})
}

// RoleLabel is the label that makes kubectl show a worker's role.
func RoleLabel(role inventory.Role) string { return "node-role.kubernetes.io/" + string(role) }

// RoleOf is the role that a Node's labels show, or "".
func RoleOf(object *corev1.Node) inventory.Role {
	if kube.IsMaster(object) {
		return inventory.Master
	}
	for _, role := range []inventory.Role{inventory.Cloud, inventory.Edge} {
		if object.Labels[RoleLabel(role)] != "" {
			return role
		}
	}
	return ""
}

// Lock implements playbook.Target.
func (c *Cluster) Lock(ctx context.Context) error {
	if c.LockMasters == nil {
		return nil
	}
	return c.LockMasters(ctx)
}

// InMastersTurn runs change while no other master changes in this run.
func (c *Cluster) InMastersTurn(ctx context.Context, change func() error) error {
	if err := c.Lock(ctx); err != nil { // nor in another run
		return err
	}
	select {
	case c.mastersTurn <- struct{}{}:
		defer func() { <-c.mastersTurn }()
		return change()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Within gives a wait ReadyTimeout, and says what was expected if that runs out.
func (c *Cluster) Within(ctx context.Context, expected string, wait func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, c.ReadyTimeout)
	defer cancel()
	err := wait(bounded)
	if err != nil && bounded.Err() != nil && ctx.Err() == nil {
		return fmt.Errorf("expected %s within %s", expected, c.ReadyTimeout)
	}
	return err
}
