package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/claimed"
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

// ControlPlane returns the control plane's settings from the record.
func (f Found) ControlPlane() (inventory.ControlPlane, error) {
	settings, err := parseRecord[recordedSettings](cmp.Or(f.record[controlPlaneKey], "{}"), controlPlaneFormat)
	return inventory.ControlPlane(settings), err
}

// RecordedControlPlane returns the settings that are known to work, for a master that joins, is upgraded or is restored.
// They have the security flags even if the record is older than those, so that no API server starts without.
func (c *Cluster) RecordedControlPlane() inventory.ControlPlane {
	return c.Spec.withSecurityFlags(c.storedControlPlane())
}

// storedControlPlane returns what the record has, with this run's writes.
func (c *Cluster) storedControlPlane() inventory.ControlPlane {
	found, _ := c.Found.ControlPlane() // a run that would use a damaged one has been refused
	return *cmp.Or(c.live().controlPlane.Load(), &found)
}

// IsControlPlaneRecorded reports whether the record has the inventory's settings.
func (c *Cluster) IsControlPlaneRecorded() bool {
	return overlay.JSON(recordedSettings(c.storedControlPlane())) == overlay.JSON(recordedSettings(c.ControlPlane()))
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

// ControlPlane returns the inventory's settings for the control plane, with the flags for security, for metered nodes and for the rate of requests.
// With Raven or relays, the API server dials kubelets by name, and finds those names through files on its master.
func (c *Cluster) ControlPlane() inventory.ControlPlane {
	settings := withRateFlags(c.withMeteredFlags(c.Spec.withSecurityFlags(c.Inventory.Cluster.ControlPlane)))
	if c.Spec.Raven != "" {
		settings = dialKubeletsByName(settings, "raven-dns", claimed.KeeperFolder+"/api-resolv.conf", "/etc/resolv.conf")
	}
	if c.RoutesThroughRelays() {
		settings = dialKubeletsByName(settings, hostsVolume, claimed.KeeperFolder+"/hosts", "/etc/hosts")
	}
	return settings
}

const hostsVolume = "kubelet-hosts"

// RoutesThroughRelays reports whether the API servers reach kubelets that way. Once they do, an inventory without such hosts does not end it.
func (c *Cluster) RoutesThroughRelays() bool {
	volumes, _ := overlay.At(c.storedControlPlane().Kubeadm, "apiServer", "extraVolumes").([]any)
	return slices.ContainsFunc(c.Inventory.Hosts, func(h inventory.Host) bool { return h.CallHome }) ||
		slices.ContainsFunc(volumes, func(volume any) bool { return overlay.At(volume, "name") == hostsVolume })
}

func dialKubeletsByName(settings inventory.ControlPlane, volume, file, mountPath string) inventory.ControlPlane {
	args := inventory.Args{"kubelet-preferred-address-types": "Hostname"}
	maps.Copy(args, settings.APIServer)
	volumes, _ := overlay.At(settings.Kubeadm, "apiServer", "extraVolumes").([]any)
	volumes = append(slices.Clone(volumes), inventory.Overlay{
		"name": volume, "hostPath": file, "mountPath": mountPath, "readOnly": true, "pathType": "File",
	})
	settings.APIServer, settings.Kubeadm = args, overlay.Merge(settings.Kubeadm, inventory.Overlay{"apiServer": inventory.Overlay{"extraVolumes": volumes}})
	return settings
}
