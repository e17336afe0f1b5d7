package plays

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/internal/archive"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
)

func TestAnEtcdThatCannotRestoreIsRefusedEarly(t *testing.T) {
	for tag, refused := range map[string]bool{
		"3.6.0-rc.5-0": true, "3.6.1-1": true, "3.6.4-0": true,
		"3.5.24-0": false, "3.6.5-0": false, "3.6.10-0": false, "v3.6.4": false,
	} {
		settings := inventory.Cluster{Images: inventory.Images{EtcdTag: tag}}
		_, buildErr := wouldBuild(t, settings)

		spec, err := cluster.NewSpec(settings)
		require.NoError(t, err, "a cluster that runs with it can still be managed")
		record, err := json.Marshal(spec)
		require.NoError(t, err)
		_, restoreErr := play(t.Context(), oneMaster(t, inventory.Cluster{}), func(r *run) []stage {
			var backup archive.Backup
			backup.Record = map[string]string{"cluster.json": string(record)}
			return []stage{(&restore{run: r, backup: &backup}).recall}
		})
		for _, err := range []error{buildErr, restoreErr} {
			if !refused {
				assert.NoError(t, err, tag)
			} else if assert.ErrorContains(t, err, "no etcdutl", tag) {
				assert.ErrorAs(t, err, new(UsageError))
			}
		}
	}
}
