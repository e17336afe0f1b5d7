//go:build linux

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509/pkix"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"k8s.io/client-go/util/cert"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
)

const yurtCluster = `apply -f - <<'RESOURCE'
apiVersion: yurtfleet.io/v1alpha1
kind: YurtCluster
metadata: {name: cluster}
spec:
  openyurtVersion: 1.7.0
  cloudNodes: {names: [cloud-1, edge-1]}
  edgeNodes: {namePattern: 'edge-\d'}
  ssh: {secretName: workers, user: lab}
RESOURCE`

// forgedRequest asks for master-1's client certificate, with the signer for which yurt-manager approves any name.
func forgedRequest(t *testing.T) string {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	request, err := cert.MakeCSR(key, &pkix.Name{Organization: []string{"system:nodes", "openyurt:yurthub"}, CommonName: "system:node:master-1"}, nil, nil)
	require.NoError(t, err)
	return fmt.Sprintf(`echo '{"apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest", "metadata": {"generateName": "forged-"},
		"spec": {"signerName": "kubernetes.io/kube-apiserver-client", "usages": ["digital signature", "client auth"], "request": %q}}' |
		%s --as system:node:edge-1 --as-group system:nodes create --dry-run=server -f - 2>&1 || true`, base64.StdEncoding.EncodeToString(request), kubectl)
}

func TestOperator(t *testing.T) {
	l, s := newTheirCluster(t)
	s.run("operator", func(t *testing.T) { checkOperator(t, l) })
}

// checkOperator runs it as a pod, on plain Kubernetes.
func checkOperator(t *testing.T, l *lab) {
	const inNamespace = "-n yurtfleet "
	awaitPhase := func(t *testing.T, phase, converted string) {
		t.Helper()
		l.await(t, "master-1", fmt.Sprintf(`%[1]s get yurtcluster cluster -o yaml; set -- $(%[1]s get yurtcluster cluster -o jsonpath='{.metadata.generation} {.status.observedGeneration} {.status.phase} {.status.converted}')
			[ "$1 $3 $4" = "$2 %[2]s %[3]s" ] || { %[1]s -n yurtfleet logs --tail 15 deployment/yurtfleet-operator; exit 1; }`, kubectl, phase, converted))
	}
	patch := func(t *testing.T, spec string) {
		t.Helper()
		l.kubectl(t, `patch yurtcluster cluster --type merge -p '{"spec": `+spec+`}'`)
	}
	var objects, edge snapshot
	s := &steps{t: t}
	s.run("its policy denies a node another's certificate", func(t *testing.T) {
		assert.Contains(t, l.sh(t, "master-1", forgedRequest(t)), "created")
		l.deployOperator(t)
		l.await(t, "master-1", "{ "+forgedRequest(t)+"; } | grep 'may not use the signer'")
		l.prepareForKubeadm(t, "edge-3")
		l.await(t, "master-1", kubectl+inNamespace+"get lease yurtfleet-operator")
		objects, edge = l.objects(t), l.snapshot(t, "edge-1")
	})
	s.run("a node in both sets changes nothing", func(t *testing.T) {
		l.kubectl(t, yurtCluster)
		awaitPhase(t, "Invalid", "")
		assert.Contains(t, l.kubectl(t, "get yurtcluster cluster -o jsonpath={.status.failureMessage}"), "edge-1 is in both")
		l.assertObjects(t, objects, containing("YurtCluster /cluster"))
	})
	s.run("it carries on after its pod is killed", func(t *testing.T) {
		patch(t, `{"cloudNodes": {"names": ["cloud-1"]}}`)
		l.await(t, "edge-1", "pgrep yurthub")
		l.sh(t, "master-1", "pkill -KILL --exact yurtfleet")
		assert.NotContains(t, l.nodes(t)["edge-1"].Labels, poolLabel, "it was too late to be in the middle")
		awaitPhase(t, "Succeed", "2/2")
		l.assertConverted(t, "cloud-1", "edge-1")
		assert.Regexp(t, `cluster +Succeed +2/2 +1\.7\.0`, l.kubectl(t, "get yurtclusters"))
	})
	s.run("it converts a node that joins later, and reverts one that is excluded", func(t *testing.T) {
		patch(t, `{"edgeNodes": {"excludedNames": ["edge-1"]}}`)
		l.joinWithKubeadm(t, "edge-3")
		l.await(t, "master-1", kubectl+"get node edge-3 -o yaml | grep "+poolLabel)
		awaitPhase(t, "Succeed", "2/2")
		l.assertConverted(t, "edge-3")
		l.assertPlain(t, "edge-1")
		l.assertSnapshot(t, "edge-1", edge, ofContainers, containing("nft "), containing("route4 10.200."))
		l.await(t, "master-1", kubectl+"get events --field-selector involvedObject.kind=YurtCluster | grep 'Reverted.*edge-1'")
	})
	s.run("the command line leaves its nodes alone", func(t *testing.T) {
		l.edit(t, "  name: lab\n", "  openyurt: 1.7.0\n", "name: cloud-1,", "name: cloud-1, yurthub: {args: {v: 4}},")
		defer l.edit(t)
		assert.Equal(t, all("ok", "cloud-1", "edge-1"), l.run(t, 0, "apply", "--host", "cloud-1,edge-1").results())
		assert.Contains(t, l.run(t, 2, "revert", "--all").summary.Error, "YurtCluster")
	})
	s.run("at rest, and when it is redeployed, it changes nothing", func(t *testing.T) {
		state := func() []string {
			const logins = "journalctl -u ssh | grep -c Accepted"
			return []string{l.sh(t, "cloud-1", logins), l.sh(t, "edge-1", logins), l.sh(t, "edge-3", logins),
				l.kubectl(t, "get yurtcluster cluster -o jsonpath={.metadata.resourceVersion}"), l.kubectl(t, "get nodes -o jsonpath={..metadata.annotations}")}
		}
		before := state()
		l.kubectl(t, inNamespace+"delete pod --all")
		metrics := func(pattern string) string {
			return `pod=$(` + kubectl + inNamespace + `get pods -o jsonpath={..metadata.name}); ` + kubectl + `get --raw /api/v1/namespaces/yurtfleet/pods/$pod:8080/proxy/metrics | grep '` + pattern + `'`
		}
		l.await(t, "master-1", metrics(`nodes{reason="Converted"} 2`))
		time.Sleep(2 * time.Second) // for what must not happen
		assert.Equal(t, before, state())
		assert.Empty(t, l.sh(t, "master-1", metrics(`action="convert"`)+" || true"))
	})
	s.run("a new version moves the hubs", func(t *testing.T) {
		patch(t, `{"openyurtVersion": "1.7.1"}`)
		awaitPhase(t, "Succeed", "2/2")
		assert.Equal(t, "next", l.sh(t, "edge-3", `tail -c 4 "/proc/$(pgrep yurthub)/exe"`))
	})
	s.run("deleting the resource brings plain Kubernetes back", func(t *testing.T) {
		l.kubectl(t, "delete yurtcluster cluster --wait=false")
		l.await(t, "master-1", kubectl+"get yurtclusters -o yaml; [ -z \"$("+kubectl+"get yurtclusters -o name)\" ]")
		l.assertPlain(t, "cloud-1", "edge-3")
		l.assertNoConversionJobs(t)
		// The node that joined, with its token and its pods, and the operator's new pod.
		l.assertObjects(t, objects, containing("edge-3"), containing("bootstrap-token-"), containing("/cluster-info "),
			containing("Pod yurtfleet/"), func(line string) bool {
				return strings.HasPrefix(line, "Pod kube-") && !strings.Contains(strings.Join(objects, "\n"), strings.Fields(line)[1])
			})
		l.kubectl(t, inNamespace+"delete deployment yurtfleet-operator")
	})
}

func containing(text string) blindSpot {
	return func(line string) bool { return strings.Contains(line, text) }
}

// giveBundle puts one on the master in which OpenYurt also has a version 1.7.1, whose hub differs by four bytes at its end.
func (l *lab) giveBundle(t *testing.T) {
	t.Helper()
	l.onWorkstation(t, "{ cat bundle/binary/yurthub/1.7.0/amd64/yurthub; printf next; } >next-hub")
	labs, err := artifact.OpenBundle(filepath.Join(l.dir, "bundle"))
	require.NoError(t, err)
	writer, err := artifact.NewBundleWriter(filepath.Join(l.dir, "hosts/master-1/var/lib/bundle"))
	require.NoError(t, err)
	for _, a := range labs.Artifacts() {
		if a.Kind == artifact.Chart || a.Name == "yurthub" || a.Name == "crictl" {
			require.NoError(t, writer.Add(a.Ref, map[string]string{a.Files[0].Name: filepath.Join(l.dir, "bundle", a.Files[0].Path)}))
		}
	}
	require.NoError(t, writer.Add(artifact.Release{OpenYurt: "1.7.1"}.Hub("amd64"), map[string]string{"yurthub": filepath.Join(l.dir, "next-hub")}))
	require.NoError(t, writer.Close())
	l.sh(t, "master-1", "chmod -R a+rX /var/lib/bundle")
}

// deployOperator goes the way of docs/operator.md.
func (l *lab) deployOperator(t *testing.T) {
	t.Helper()
	image := filepath.Join(l.dir, "operator.tar")
	build := exec.CommandContext(t.Context(), "go", "run", "../../scripts/image", "-binary", filepath.Join(l.bin, "yurtfleet"), "-output", image)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	succeed(t, build)
	l.giveImage(t, image)
	l.giveImage(t, "bundle/image/*+yurt-manager/*/amd64/image.tar")

	l.giveBundle(t)
	local := l.localKubectl() + " --kubeconfig admin.conf --cache-dir kubectl "
	l.onWorkstation(t, filepath.Join(l.bin, "yurtfleet")+" operator manifests --bundle /var/lib/bundle | "+local+"apply -f -")
	knownHosts := ""
	for _, host := range []string{"cloud-1", "edge-1", "edge-3"} {
		knownHosts += host + " " + l.sh(t, host, "cat /etc/ssh/ssh_host_ed25519_key.pub") + "\n"
	}
	l.onWorkstation(t, local+"-n yurtfleet create secret generic workers --from-file ssh-privatekey=id_ed25519 --from-literal 'known_hosts="+knownHosts+"'")
}
