//go:build linux && long

package e2e

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/stretchr/testify/require"
)

// checkMetricsServer installs upstream's chart with the example's values, and takes it off again.
func checkMetricsServer(t *testing.T, l *lab, boxes []string) {
	const image = "lab.invalid/metrics-server:1"
	folder := suppliedDir("YURTFLEET_METRICS_SERVER_DIR", "metrics-server")
	program, err := os.ReadFile(filepath.Join(folder, "metrics-server"))
	if err != nil {
		t.Skip("needs metrics-server and its chart, which no package provides: set YURTFLEET_METRICS_SERVER_DIR")
	}
	writeImage(t, filepath.Join(l.dir, "hosts/master-1/var/tmp/image.tar"), image, program)
	l.sh(t, "master-1", "ctr -n k8s.io images import /var/tmp/image.tar; rm /var/tmp/image.tar")
	values, err := filepath.Abs("../../examples/addons/metrics-server-values.yaml")
	require.NoError(t, err)
	addon := "\naddons:\n  - {name: metrics-server, namespace: kube-system, preload: false, chart: " + folder + "/chart, valuesFiles: [" + values + "],\n" +
		"     values: {image: {repository: lab.invalid/metrics-server, tag: \"1\"}}"

	l.edit(t, "\nhosts:", addon+"}\nhosts:")
	l.run(t, 0, "apply")
	for _, node := range append([]string{"master-1"}, boxes...) {
		t.Log(l.await(t, "master-1", kubectl+"top node --no-headers "+node))
	}
	l.await(t, "master-1", kubectl+"top pod web-edge-3")
	l.edit(t, "\nhosts:", addon+", enabled: false}\nhosts:")
	l.run(t, 0, "apply")
	l.edit(t)
}

// writeImage wraps one static program.
func writeImage(t *testing.T, path, reference string, program []byte) {
	var layer bytes.Buffer
	files := tar.NewWriter(&layer)
	require.NoError(t, files.WriteHeader(&tar.Header{Name: "program", Mode: 0o755, Size: int64(len(program))}))
	_, err := files.Write(program)
	require.NoError(t, err)
	require.NoError(t, files.Close())

	config := &v1.ConfigFile{OS: "linux", Architecture: "amd64", Config: v1.Config{Entrypoint: []string{"/program"}}, RootFS: v1.RootFS{Type: "layers"}}
	image, err := mutate.ConfigFile(empty.Image, config)
	require.NoError(t, err)
	image, err = mutate.AppendLayers(image, static.NewLayer(layer.Bytes(), types.DockerUncompressedLayer))
	require.NoError(t, err)
	tag, err := name.NewTag(reference)
	require.NoError(t, err)
	require.NoError(t, tarball.WriteToFile(path, tag, image))
}
