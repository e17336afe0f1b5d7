package cluster

import (
	"context"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
)

// Access holds the credentials for the API, and how to dial it.
type Access struct {
	Kubeconfig *clientcmdapi.Config
	// Dial is nil if the kubeconfig reaches the API as it is.
	Dial kube.DialFunc
	// Token is set if the kubeconfig holds nothing but that, and so may do little.
	Token *Token
	// HasMasters is true if the run has a login to some master that runs the cluster.
	HasMasters bool
	// LockMasters stands for a lock on the cluster, which has none of its own. A run that builds one has them all locked.
	LockMasters func(context.Context) error
}

// A Token is a bootstrap token. It reaches the API at Server, as host:port, and sees only the named Nodes.
type Token struct {
	Server, Value string
	Nodes         []string
}

// A connection is the API, what it said at first, and what this run has written to the cluster's record since.
type connection struct {
	Access
	api  *kube.Client
	id   string
	stop func()

	record      map[string]string
	version     string
	hasOperator bool

	spec         atomic.Pointer[Spec]
	owned        atomic.Pointer[Owned]
	denylist     atomic.Pointer[Denylist]
	controlPlane atomic.Pointer[inventory.ControlPlane]
}

// Connect connects to the API, and starts to watch the Nodes.
func (c *Cluster) Connect(ctx context.Context, access Access) (err error) {
	fresh := &connection{Access: access, stop: func() {}}
	if fresh.api, err = kube.New(access.Kubeconfig, access.Dial); err != nil {
		return err
	}
	if fresh.id, err = fresh.api.CAHash(); err != nil {
		return err
	}
	if err := c.Within(ctx, "an answer from the API", fresh.open); err != nil {
		fresh.stop()
		return fmt.Errorf("reach the cluster's API: %w", err)
	}
	c.Close()
	c.connection.Store(fresh)
	return nil
}

// open reads the record, the version and the Nodes, in parallel where it can, to save round trips.
func (c *connection) open(ctx context.Context) error {
	// This one goes alone. It opens the connection that the others share, and a watch would hide its error.
	record, err := c.api.ConfigMap(ctx, recordName)
	if err != nil && (c.Token == nil || !apierrors.IsForbidden(err)) {
		return err
	}
	if record != nil {
		c.record = record.Data
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		if c.version, err = c.api.Version(ctx); err != nil {
			return fmt.Errorf("ask for its version: %w", err)
		}
		return nil
	})
	watch := c.api.WatchNodes
	if c.Token != nil {
		watch = func(ctx context.Context) (func(), error) { return c.api.PollNodes(ctx, c.Token.Nodes) }
	} else {
		ask(ctx, group, &c.hasOperator, c.api.HasYurtCluster)
	}
	group.Go(func() error {
		stop, err := watch(ctx)
		if err == nil {
			c.stop = stop
		}
		return err
	})
	return group.Wait()
}

// ask runs a request in the group, and stores its result.
func ask[T any](ctx context.Context, group *errgroup.Group, into *T, request func(context.Context) (T, error)) {
	group.Go(func() (err error) {
		*into, err = request(ctx)
		return err
	})
}

// askAbout is ask for a request with one argument.
func askAbout[A, T any](ctx context.Context, group *errgroup.Group, into *T, request func(context.Context, A) (T, error), subject A) {
	ask(ctx, group, into, func(ctx context.Context) (T, error) { return request(ctx, subject) })
}

// live returns the connection, or an empty one while there is no API.
func (c *Cluster) live() *connection {
	if current := c.connection.Load(); current != nil {
		return current
	}
	return &connection{stop: func() {}}
}

// API returns the client, or nil until the control plane is up.
func (c *Cluster) API() *kube.Client { return c.live().api }

// ID is the hash of the API's CA.
func (c *Cluster) ID() string { return c.live().id }

// Token returns the bootstrap token if that is the run's only credential, and else nil.
func (c *Cluster) Token() *Token { return c.live().Token }

// ReachesMasters is false for a run that has only the API, by a kubeconfig or a token.
func (c *Cluster) ReachesMasters() bool { return c.API() == nil || c.live().HasMasters }

// Nodes lists the Nodes by name. There are none while there is no API.
func (c *Cluster) Nodes() []*corev1.Node {
	if api := c.API(); api != nil {
		return api.Nodes.List()
	}
	return nil
}

// Node returns the one of that name, or nil if there is none or no API yet.
func (c *Cluster) Node(name string) *corev1.Node {
	if api := c.API(); api != nil {
		return api.Nodes.Get(name)
	}
	return nil
}

// NodesWithMachineID names the Nodes that report it.
func (c *Cluster) NodesWithMachineID(id string) []string {
	if api := c.API(); api != nil {
		return api.Nodes.WithMachineID(id)
	}
	return nil
}

// Close ends the watch on the Nodes.
func (c *Cluster) Close() { c.live().stop() }

// Lock implements playbook.Target.
func (c *Cluster) Lock(ctx context.Context) error {
	if lock := c.live().LockMasters; lock != nil {
		return lock(ctx)
	}
	return nil
}
