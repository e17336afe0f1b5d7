package plays

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/decide"
	"github.com/yurtfleet/yurtfleet/test/released"
)

func oneMaster(t *testing.T, settings inventory.Cluster) Options {
	inv, err := inventory.Parse(strings.NewReader("hosts: {master: [127.0.0.1:9]}"), "", ".")
	require.NoError(t, err)
	inv.Cluster = settings
	return Options{Inventory: inv}
}

// wouldBuild returns what apply builds where it finds no cluster. It connects to nothing.
func wouldBuild(t *testing.T, settings inventory.Cluster) (spec cluster.Spec, err error) {
	_, err = play(t.Context(), oneMaster(t, settings), func(r *run) []stage {
		return []stage{r.prepare, r.convergence(decide.Apply).setWanted, func(context.Context) error {
			spec = r.Cluster.Spec
			return nil
		}}
	})
	return spec, err
}

// bundleOf has a few bytes for each artifact of the releases.
func bundleOf(t *testing.T, releases ...artifact.Release) string {
	dir, file := t.TempDir(), filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, []byte("content"), 0o600))
	w, err := artifact.NewBundleWriter(dir)
	require.NoError(t, err)
	var refs []artifact.Ref
	for _, release := range releases {
		refs = appendNew(refs, release.All("amd64")...)
	}
	for _, ref := range refs {
		require.NoError(t, w.Add(ref, map[string]string{"file": file}))
	}
	require.NoError(t, w.Close())
	return dir
}

func TestANewClusterTakesOmittedVersionsFromItsBundle(t *testing.T) {
	first := artifact.Release{Kubernetes: "1.34.3", OpenYurt: "1.7.0", Flannel: true, Containerd: "2.2.7", Runc: "1.4.3"}
	older := artifact.Release{Kubernetes: "1.33.4", Containerd: "2.1.0", Runc: "1.3.0"}
	for name, c := range map[string]struct {
		settings inventory.Cluster
		want     string
	}{
		"no bundle":          {inventory.Cluster{}, "1.34.13 2.3.9 1.5.4 3.6.5-0"},
		"earlier defaults":   {inventory.Cluster{Bundle: bundleOf(t, first)}, "1.34.3 2.2.7 1.4.3 3.6.5-0"},
		"a released bundle":  {inventory.Cluster{Bundle: released.Path(t, released.First, "bundle.tar")}, "1.34.3 2.3.9 1.5.4 3.6.5-0"},
		"another minor":      {inventory.Cluster{Bundle: bundleOf(t, older)}, "1.33.4 2.1.0 1.3.0 3.5.24-0"},
		"several versions":   {inventory.Cluster{Bundle: bundleOf(t, older, first)}, "1.34.3 2.2.7 1.4.3 3.6.5-0"},
		"the defaults first": {inventory.Cluster{Bundle: bundleOf(t, artifact.Release{Kubernetes: "1.34.99", Containerd: "2.9.0"}, artifact.Release{Kubernetes: "1.34.13"})}, "1.34.13 2.3.9 1.5.4 3.6.5-0"},
		"named versions":     {inventory.Cluster{Bundle: bundleOf(t, first), Kubernetes: "1.34.5", ContainerdVersion: "2.3.0"}, "1.34.5 2.3.0 1.4.3 3.6.5-0"},
	} {
		spec, err := wouldBuild(t, c.settings)
		require.NoError(t, err, name)
		assert.Equal(t, c.want, strings.Join([]string{spec.Kubernetes, spec.Containerd, spec.Runc, spec.EtcdTag}, " "), name)
	}
	assert.NoError(t, VerifyBundle(t.Context(), oneMaster(t, inventory.Cluster{}).Inventory, Bundle{Path: bundleOf(t, first)}))
}
