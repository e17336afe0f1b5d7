package cluster

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/internal/archive"
	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/test/released"
)

func TestReleasedRecordOpensWhole(t *testing.T) {
	var record map[string]string
	require.NoError(t, json.Unmarshal(released.Read(t, released.First, "record.json"), &record))
	c, err := FoundIn(record)
	require.NoError(t, err)
	for key, read := range map[string]any{specKey: c.Spec, ownedKey: c.Owned} {
		written, err := json.Marshal(read)
		require.NoError(t, err)
		assert.JSONEq(t, record[key], string(written), key)
	}
}

func TestReleasedRecordOutlastsNewDefaults(t *testing.T) {
	var record map[string]string
	require.NoError(t, json.Unmarshal(released.Read(t, released.First, "record.json"), &record))
	spec, err := parseRecord[Spec](record[specKey], specFormat)
	require.NoError(t, err)
	for _, asked := range []inventory.Cluster{{}, {Kubernetes: "1.34.3", ContainerdVersion: "2.2.7"}} {
		applied, err := spec.UpgradedTo(asked)
		require.NoError(t, err)
		release := applied.Release().Resolved()
		assert.Equal(t, []string{"1.34.3", "2.2.7", "1.4.3"}, []string{release.Kubernetes, release.Containerd, release.Runc})
	}
}

func TestReleasedBackupOpens(t *testing.T) {
	backup, err := archive.OpenBackup(released.Path(t, released.First, "backup.tar.gz"))
	require.NoError(t, err)
	assert.Len(t, backup.Keys, len(archive.SharedKeys()))
	c, err := FoundIn(backup.Record)
	require.NoError(t, err)
	assert.Equal(t, []string{"lab", "1.34.3", inventory.None}, []string{c.Spec.Name, c.Spec.Kubernetes, c.Spec.OpenYurt})
}

func TestReleasedBundleOpens(t *testing.T) {
	release := artifact.Release{Kubernetes: "1.34.3"}
	kubelet := artifact.Ref{Kind: artifact.Binary, Name: "kubelet", Version: "1.34.3", Arch: "amd64"}
	needed := []artifact.Ref{kubelet, release.HubChart(), release.Pause("amd64")}
	assert.NoError(t, artifact.VerifyBundle(t.Context(), released.Path(t, released.First, "bundle.tar"), needed))
}
