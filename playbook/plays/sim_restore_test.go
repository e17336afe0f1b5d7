package plays

import (
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (f *simFleet) backUp() string {
	f.t.Helper()
	path := filepath.Join(f.dir, "backup.tar")
	f.succeeds(Backup(f.t.Context(), f.options(), BackupOptions{Path: path}))
	return path
}

func TestSimRestoreBringsBackTheClusterOfTheBackup(t *testing.T) {
	simulate(t, "m1 m2 m3 e1", func(t *testing.T, f *simFleet) {
		f.apply()
		f.api().Put("configmaps", "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: earlier}}")
		path := f.backUp()
		f.api().Put("configmaps", "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: later}}")

		f.succeeds(Restore(t.Context(), f.options(), RestoreOptions{Path: path}))
		assert.Equal(t, []string{"m1"}, f.callers("restore_snapshot"))
		assert.ElementsMatch(t, []string{"m1", "m2", "m3"}, f.callers("undo all"), "only the masters are wiped")
		assert.ElementsMatch(t, []string{"m1", "m2", "m3"}, f.api().EtcdMembers())
		assert.Contains(t, f.api().Names("configmaps"), "default/earlier")
		assert.NotContains(t, f.api().Names("configmaps"), "default/later")
		assert.Same(t, f.api(), f.hosts["e1"].Cluster())
		f.expect(f.apply(), "m1=ok m2=ok m3=ok e1=ok")
	})
}

func TestSimRestoreRefuses(t *testing.T) {
	simulate(t, "m1 m2", func(t *testing.T, f *simFleet) {
		f.apply()
		how := RestoreOptions{Path: f.backUp()}

		_, err := Restore(t.Context(), f.options(), RestoreOptions{Path: how.Path, Confirm: func([]string, time.Time) error { return errors.New("not confirmed") }})
		f.expectRefusal(err, "not confirmed")

		f.cluster["kubernetes"] = simNew
		_, err = Restore(t.Context(), f.options(), how)
		f.expectRefusal(err, "the inventory must describe the cluster as it was at the backup")
		f.cluster["kubernetes"] = simOld

		f.hosts["m2"].SwitchOff()
		_, err = Restore(t.Context(), f.options(), how)
		require.ErrorContains(t, err, "every listed master is wiped first")
		f.expectNoChange()

		f.hosts["m2"].SwitchOn()
		f.succeeds(Reset(t.Context(), f.options(), ResetOptions{All: true}))
		f.apply()
		_, err = Restore(t.Context(), f.options(), how)
		f.expectRefusal(err, "it belongs to another cluster than the backup")
	})
}
