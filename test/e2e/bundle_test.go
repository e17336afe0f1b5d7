//go:build linux

package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/templates"
)

func mastersOnly() []string {
	return []string{"kubectl", "etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "yurt-manager"}
}

func (l *lab) oneFile() string { return filepath.Join(l.dir, "mixed.tar") }

// bundled lists the files of an architecture in the bundle of one file.
func (l *lab) bundled(t *testing.T, arch string, except ...string) []artifact.File {
	t.Helper()
	return filesOfBundle(t, l.oneFile(), arch, except...)
}

func filesOfBundle(t *testing.T, path, arch string, except ...string) (files []artifact.File) {
	t.Helper()
	bundle, err := artifact.OpenBundle(path)
	require.NoError(t, err)
	for _, listed := range bundle.Artifacts() {
		if listed.Arch == arch && !slices.Contains(except, filepath.Base(listed.Name)) {
			a, err := bundle.Get(t.Context(), listed.Ref)
			require.NoError(t, err)
			files = append(files, a.Files...)
		}
	}
	return files
}

func (l *lab) assertFiles(t *testing.T, host, arch string, except ...string) {
	t.Helper()
	var want []string
	for _, file := range l.bundled(t, arch, except...) {
		want = append(want, file.SHA256)
	}
	if strings.HasPrefix(host, "edge") { // the one program that no bundle brings
		want = append(want, fmt.Sprintf("%x", sha256.Sum256([]byte(templates.Render("units/yurtfleet-ipam.sh", nil)))))
	}
	assert.ElementsMatch(t, want, strings.Fields(l.sh(t, host, "sha256sum /usr/local/bin/* /opt/cni/bin/* /var/lib/yurtfleet/artifacts/* | grep -v "+
		fmt.Sprintf("%q", l.sh(t, "edge-1", "sha256sum </etc/shop.bin | cut -c 1-64"))+" | cut -c 1-64")), host)
}

// checkBundle leaves the inventory with a bundle of one file. Its arm64 files are the amd64 ones with a tail, which changes their digests.
func checkBundle(t *testing.T, l *lab) {
	labs, err := artifact.OpenBundle(filepath.Join(l.dir, "bundle"))
	require.NoError(t, err)
	both, scratch := filepath.Join(l.dir, "both"), t.TempDir()
	writer, err := artifact.NewBundleWriter(both)
	require.NoError(t, err)
	for _, listed := range labs.Artifacts() {
		a, err := labs.Get(t.Context(), listed.Ref)
		require.NoError(t, err)
		same, tailed := map[string]string{}, map[string]string{}
		for _, file := range a.Files {
			content, err := file.Read()
			require.NoError(t, err)
			same[file.Name], tailed[file.Name] = file.Path, filepath.Join(scratch, file.Name)
			require.NoError(t, os.WriteFile(tailed[file.Name], append(content, make([]byte, 512)...), 0o600))
		}
		require.NoError(t, writer.Add(a.Ref, same))
		if a.Kind != artifact.Chart {
			a.Arch = "arm64"
			require.NoError(t, writer.Add(a.Ref, tailed))
		}
	}
	require.NoError(t, writer.Close())
	l.run(t, 0, "bundle", "create", l.oneFile(), "--bundle", both)
	l.keepEdit(t, "bundle: ./bundle", "bundle: ./mixed.tar")
	l.run(t, 0, "bundle", "verify")
	assert.Len(t, l.bundled(t, "arm64"), len(l.bundled(t, "amd64", mastersOnly()...)), "no master is arm64")

	// The master's files are whole, and so could be built before these were missed.
	damaged := []string{"image/lab.invalid+busybox/1/amd64/image.tar"}
	if l.hasOpenYurt() {
		damaged = []string{"binary/yurthub/1.7.0/amd64/yurthub", "chart/yurthub/1.7.0/yurthub-1.7.0.tgz"}
	}
	for _, path := range damaged {
		l.onWorkstation(t, "printf x | dd of=both/"+path+" bs=1 seek=9 conv=notrunc status=none")
		assert.Contains(t, l.run(t, 2, "apply", "--bundle", both, "--host", "master-1,edge-1").summary.Error, path+" is damaged")
	}
	for _, host := range []string{"master-1", "edge-1"} {
		assert.Empty(t, l.sh(t, host, "ls -d /var/lib/yurtfleet /run/yurtfleet 2>/dev/null || true"), host)
	}
	require.NoError(t, os.RemoveAll(both))
}
