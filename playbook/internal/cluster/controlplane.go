package cluster

import (
	"cmp"
	"context"
	"fmt"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/overlay"
)

// recordedSettings gives inventory.ControlPlane its names in the record.
type recordedSettings struct {
	Kubeadm           inventory.Overlay `json:"kubeadm,omitempty"`
	APIServer         inventory.Args    `json:"apiServer,omitempty"`
	ControllerManager inventory.Args    `json:"controllerManager,omitempty"`
	Scheduler         inventory.Args    `json:"scheduler,omitempty"`
	Etcd              inventory.Args    `json:"etcd,omitempty"`
}

// ControlPlane is the settings that the record had.
func (f Found) ControlPlane() (inventory.ControlPlane, error) {
	var settings recordedSettings
	err := parseRecord(cmp.Or(f.record[controlPlaneKey], "{}"), &settings, new(0), 0)
	return inventory.ControlPlane(settings), err
}

// RecordedControlPlane is what the cluster's record says by now.
func (c *Cluster) RecordedControlPlane() inventory.ControlPlane {
	found, _ := c.Found.ControlPlane() // a run that would use a damaged one has been refused
	return *cmp.Or(c.live().controlPlane.Load(), &found)
}

// IsControlPlaneRecorded tells whether the record has the inventory's settings.
func (c *Cluster) IsControlPlaneRecorded() bool {
	return overlay.JSON(recordedSettings(c.RecordedControlPlane())) == overlay.JSON(recordedSettings(c.ControlPlane()))
}

// RecordControlPlane stores the inventory's settings, once a master runs with them.
func (c *Cluster) RecordControlPlane(ctx context.Context) error {
	settings := c.ControlPlane()
	if err := c.API().PatchConfig(ctx, recordName, kube.ConfigPatch{Data: map[string]string{controlPlaneKey: overlay.JSON(recordedSettings(settings))}}); err != nil {
		return err
	}
	c.live().controlPlane.Store(&settings)
	return nil
}

// RollOut changes one master in its turn, unless the change has failed on another.
func (c *Cluster) RollOut(ctx context.Context, master string, change func() error) error {
	return c.InMastersTurn(ctx, func() error {
		if c.failedOn != "" && c.failedOn != master {
			return fmt.Errorf("this master is left as it is, since the change failed on %s", c.failedOn)
		}
		err := change()
		c.failedOn = ""
		if err != nil {
			c.failedOn = master
		}
		return err
	})
}
