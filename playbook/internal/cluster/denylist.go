package cluster

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/templates"
)

// A Denylist names the nodes whose keys must not work. Kubernetes cannot revoke a certificate, so it goes by the name.
type Denylist struct {
	Format int `json:"format"`
	// Removed are workers that left without a reset of their host. A join under that name takes it off.
	Removed []string `json:"removed,omitempty"`
	// RemovedMasters are the same, but only kept from registering. They have the CA, with which they could make any key.
	RemovedMasters []string `json:"removedMasters,omitempty"`
	// Revoked are stolen workers. No join takes one off.
	Revoked []string `json:"revoked,omitempty"`
}

func union(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// Workers are the names that the API servers refuse altogether.
func (d Denylist) Workers() []string { return union(d.Removed, d.Revoked) }

// Names are all that are listed.
func (d Denylist) Names() []string { return union(d.Removed, d.RemovedMasters, d.Revoked) }

// Has reports whether the name is listed at all.
func (d Denylist) Has(name string) bool {
	return slices.Contains(d.Removed, name) || slices.Contains(d.RemovedMasters, name) || d.IsRevoked(name)
}

// IsRevoked reports whether the name is listed for good.
func (d Denylist) IsRevoked(name string) bool { return slices.Contains(d.Revoked, name) }

// With returns the names of both lists. One that is revoked is not listed as removed too.
func (d Denylist) With(more Denylist) Denylist {
	revoked := union(d.Revoked, more.Revoked)
	isRevoked := sets.New(revoked...).Has
	return Denylist{
		Format: d.Format, Revoked: revoked,
		Removed:        slices.DeleteFunc(union(d.Removed, more.Removed), isRevoked),
		RemovedMasters: slices.DeleteFunc(union(d.RemovedMasters, more.RemovedMasters), isRevoked),
	}
}

// Without returns the list less a name, unless that is revoked.
func (d Denylist) Without(name string) Denylist {
	isIt := func(listed string) bool { return listed == name }
	d.Removed, d.RemovedMasters = slices.DeleteFunc(slices.Clone(d.Removed), isIt), slices.DeleteFunc(slices.Clone(d.RemovedMasters), isIt)
	return d
}

// Only returns the part of the list that Without takes off.
func (d Denylist) Only(name string) (part Denylist) {
	if slices.Contains(d.Removed, name) {
		part.Removed = []string{name}
	}
	if slices.Contains(d.RemovedMasters, name) {
		part.RemovedMasters = []string{name}
	}
	return part
}

// Policy returns the admission policy that keeps the listed nodes from registering, and from renewing their keys.
func (d Denylist) Policy() kube.Manifest {
	return kube.Manifest(templates.Render("cluster/denylist.yaml", UserChunks(d.Names())))
}

// UserChunks returns the nodes' user names, in lists that each fit CEL's limit of 100,000 characters for an expression.
func UserChunks(nodes []string) [][]string {
	const most = 250
	users := make([]string, len(nodes))
	for i, name := range nodes {
		users[i] = "system:node:" + name
	}
	return slices.Collect(slices.Chunk(users, most))
}

// RecordedDenylist returns the record's, as this run last read or wrote it.
func (c *Cluster) RecordedDenylist() Denylist {
	return *cmp.Or(c.live().denylist.Load(), &c.Found.Denylist)
}

// Denylist returns the recorded one, with the names that this run is to revoke.
func (c *Cluster) Denylist() Denylist { return c.RecordedDenylist().With(Denylist{Revoked: c.Revoked}) }

// RefreshDenylist reads the record again. What is written from an old reading could undo another run's revocation.
func (c *Cluster) RefreshDenylist(ctx context.Context) error {
	list, err := readRecord[Denylist](ctx, c, denylistKey, denylistFormat)
	if err == nil {
		c.live().denylist.Store(&list)
	}
	return err
}

// RecordDenylist stores the list, and gives the cluster its policy.
func (c *Cluster) RecordDenylist(ctx context.Context, list Denylist) error {
	list.Format = denylistFormat
	if err := c.writeRecord(ctx, denylistKey, list); err != nil {
		return err
	}
	c.live().denylist.Store(&list)
	if len(list.Names()) == 0 {
		return c.API().Remove(ctx, list.Policy())
	}
	return c.API().Apply(ctx, list.Policy())
}

// isPolicyStale reports whether a run has written the record, and not got to the policy.
func (c *Cluster) isPolicyStale(ctx context.Context) (bool, error) {
	list := c.RecordedDenylist()
	if list.Format == 0 || c.Operator {
		return false, nil
	}
	found, err := c.API().Find(ctx, list.Policy())
	if len(list.Names()) == 0 {
		return found != kube.Absent, err
	}
	return found != kube.Current, err
}
