package cluster

import (
	"cmp"
	"context"
	"encoding/json"
)

// The ConfigMap in kube-system that is the cluster's record, and its keys. controlPlaneKey has the user's settings that last worked on a master.
const (
	recordName      = "yurtfleet"
	recordKey       = "cluster.json"
	controlPlaneKey = "control-plane.json"
)

// Recorded is the Spec as the cluster's record has it by now. Without a record, it is the wanted one.
func (c *Cluster) Recorded() Spec { return *cmp.Or(c.live().spec.Load(), &c.Spec) }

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
	c.live().spec.Store(&spec)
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
