package sim

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
)

// WriteBundle returns the folder of a bundle for the releases. A program or an image in it is only its name
// and version, and a chart is a stand-in with the few objects that yurtfleet looks at.
func WriteBundle(t testing.TB, releases ...artifact.Release) string {
	t.Helper()
	dir, source := t.TempDir(), filepath.Join(t.TempDir(), "source")
	w, err := artifact.NewBundleWriter(dir)
	require.NoError(t, err)
	added := map[artifact.Ref]bool{}
	for _, release := range releases {
		for _, ref := range release.All("amd64") {
			if added[ref] {
				continue
			}
			added[ref] = true
			content := []byte(ref.Name + " " + ref.Version)
			if ref.Kind == artifact.Chart {
				content = packChart(t, ref)
			}
			require.NoError(t, os.WriteFile(source, content, 0o600))
			require.NoError(t, w.Add(ref, map[string]string{filepath.Base(ref.Name): source}))
		}
	}
	require.NoError(t, w.Close())
	return dir
}

func packChart(t testing.TB, ref artifact.Ref) []byte {
	files := chartFiles(ref.Name)
	files["Chart.yaml"] = fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %s\n", ref.Name, ref.Version)
	var packed bytes.Buffer
	zipped := must(gzip.NewWriterLevel(&packed, gzip.NoCompression))
	archive := tar.NewWriter(zipped)
	for name, text := range files {
		require.NoError(t, archive.WriteHeader(&tar.Header{Name: ref.Name + "/" + name, Mode: 0o644, Size: int64(len(text))}))
		must(archive.Write([]byte(text)))
	}
	require.NoError(t, archive.Close())
	require.NoError(t, zipped.Close())
	return packed.Bytes()
}

func chartFiles(name string) map[string]string {
	switch name {
	case "yurt-manager":
		return map[string]string{
			"crds/nodepools.yaml": customResource("apps.openyurt.io", "NodePool", "{name: v1alpha1}, {name: v1beta2, storage: true}"),
			"crds/gateways.yaml":  customResource("raven.openyurt.io", "Gateway", "{name: v1beta1, storage: true}"),
			"templates/manager.yaml": workload("Deployment", "kube-system", name, "{{.Values.image.registry}}/yurt-manager:{{.Values.image.tag}}") +
				"        args: [\"--disable-independent-webhooks={{.Values.disableIndependentWebhooks}}\"]\n" +
				"        resources: {{toJson .Values.resources}}\n  replicas: {{.Values.replicaCount}}\n",
			"values.yaml":             "resources: {limits: {memory: 1Gi}}\n",
			"templates/webhooks.yaml": "apiVersion: admissionregistration.k8s.io/v1\nkind: MutatingWebhookConfiguration\nmetadata: {name: yurt-manager-mutating-webhook-configuration}\n",
		}
	case "yurthub":
		return map[string]string{"templates/role.yaml": "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: yurt-hub}\n" +
			"rules: [{apiGroups: [''], resources: [configmaps], verbs: [list]}, {apiGroups: [''], resources: [endpoints], verbs: [list]}]\n"}
	case "flannel":
		return map[string]string{"templates/daemon.yaml": workload("DaemonSet", "kube-flannel", "kube-flannel-ds", "flannel:1")}
	}
	return map[string]string{
		"templates/servers.yaml": workload("DaemonSet", "kube-system", "raven-agent-ds", "raven-agent:1"),
		"templates/service.yaml": "apiVersion: v1\nkind: Service\nmetadata: {name: x-raven-proxy-internal-svc}\n",
	}
}

func customResource(group, kind, versions string) string {
	return fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s}
spec: {group: %[2]s, scope: Cluster, names: {kind: %[3]s, plural: %[1]s}, versions: [%[4]s]}
`, resourceOf(kind), group, kind, versions)
}

// workload ends in its container, so that a caller can add to it.
func workload(kind, namespace, name, image string) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: %s
metadata: {namespace: %s, name: %[3]s}
spec:
  selector: {matchLabels: {k8s-app: %[3]s}}
  template:
    metadata: {labels: {k8s-app: %[3]s}}
    spec:
      hostNetwork: true
      containers:
      - name: %[3]s
        image: %[4]q
`, kind, namespace, name, image)
}
