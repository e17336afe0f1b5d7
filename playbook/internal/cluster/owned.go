package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/yurtfleet/yurtfleet/inventory"
)

// Owned is what yurtfleet has put in the cluster for OpenYurt, and so may take out. Each part is recorded before it is made.
type Owned struct {
	Format int `json:"format"`
	// OpenYurt is the version of a yurt-manager that we installed, and Definitions are the CRDs that came with it.
	OpenYurt    string   `json:"openyurt,omitempty"`
	Repository  string   `json:"repository,omitempty"`
	Definitions []string `json:"definitions,omitempty"`
	HubChart    bool     `json:"hubChart,omitempty"`
	Pools       []string `json:"pools,omitempty"`
	// Edge stands for the edge nodes' DNS, and the policy on their certificates.
	Edge bool `json:"edge,omitempty"`
	// SlicePolicy stands for the policies on EndpointSlices.
	SlicePolicy bool `json:"slicePolicy,omitempty"`
	// TrueEndpoints is false while endpoints may remain that yurt-manager's webhooks have marked ready.
	TrueEndpoints bool `json:"trueEndpoints,omitempty"`
	// ManagerValues are the user's, as yurt-manager's release has them. While ManagerChanging is true, it may have others.
	ManagerValues   inventory.Overlay `json:"managerValues,omitempty"`
	ManagerChanging bool              `json:"managerChanging,omitempty"`
	// ManagerLarge is true if the release also has the values for a large cluster.
	ManagerLarge bool `json:"managerLarge,omitempty"`
}

// IsZero reports whether there is no record.
func (o Owned) IsZero() bool { return o.Format == 0 }

// Owned returns what the record lists as ours, with this run's writes.
func (c *Cluster) Owned() Owned { return *cmp.Or(c.live().owned.Load(), &c.Found.Owned) }

// Own edits the record of what is ours. Only the cluster's own steps may call it.
func (c *Cluster) Own(ctx context.Context, add func(*Owned)) error {
	owned, err := readRecord[Owned](ctx, c, ownedKey, ownedFormat)
	if err != nil {
		return err
	}
	add(&owned)
	owned.Format = ownedFormat
	owned.Definitions, owned.Pools = slices.Compact(slices.Sorted(slices.Values(owned.Definitions))), slices.Compact(slices.Sorted(slices.Values(owned.Pools)))
	if err := c.writeRecord(ctx, ownedKey, owned); err != nil {
		return fmt.Errorf("write the ConfigMap kube-system/%s: %w", recordName, err)
	}
	c.live().owned.Store(&owned)
	return nil
}

// Disown drops the record, once all that it lists is gone.
func (c *Cluster) Disown(ctx context.Context) error {
	if !c.Spec.Foreign {
		plain := c.Spec
		plain.OpenYurt = inventory.None
		if err := c.writeSpec(ctx, plain); err != nil {
			return err
		}
	}
	return c.API().DeleteConfig(ctx, recordName, ownedKey)
}
