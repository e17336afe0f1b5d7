//go:build linux

package e2e

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

//go:embed testdata/kubeadm-host.sh
var kubeadmHost string

// theirInit uses the other cgroup driver than yurtfleet would.
const theirInit = `cat >/var/tmp/kubeadm.yaml <<'CONFIG'
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
networking: {podSubnet: 10.200.0.0/16, serviceSubnet: 10.201.0.0/24}
etcd: {local: {imageTag: %s}}
dns: {imageTag: %s}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
evictionHard: {memory.available: "0%%", nodefs.available: "0%%", nodefs.inodesFree: "0%%", imagefs.available: "0%%"}
imageGCHighThresholdPercent: 100
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: nftables
conntrack: {maxPerCore: 0}
CONFIG
kubeadm init --config /var/tmp/kubeadm.yaml --ignore-preflight-errors all`

// prepareForKubeadm gives bare hosts what their administrator would. Only masters get crictl, and no host OpenYurt's image.
func (l *lab) prepareForKubeadm(t *testing.T, hosts ...string) {
	t.Helper()
	var all sync.WaitGroup
	for _, host := range hosts {
		programs, images := "containerd runc cni-plugins kubeadm kubelet", "pause kube-proxy coredns flannel flannel-cni-plugin busybox"
		if strings.HasPrefix(host, "master") {
			programs, images = programs+" kubectl crictl", images+" etcd kube-apiserver kube-controller-manager kube-scheduler"
		}
		all.Go(func() {
			t.Run("prepare "+host, func(t *testing.T) {
				l.onWorkstation(t, fmt.Sprintf(`to=hosts/%s/var/tmp/theirs; mkdir $to
					for name in %s; do install bundle/binary/$name/*/amd64/* $to; done
					for name in %s; do cp bundle/image/*+$name/*/amd64/image.tar $to/$name.tar; done`, host, programs, images))
				l.sh(t, host, dropGarbage+kubeadmHost)
			})
		})
	}
	all.Wait()
}

// onWorkstation runs a script in the lab's folder and network.
func (l *lab) onWorkstation(t testing.TB, script string) string {
	t.Helper()
	return succeed(t, l.command(t.Context(), "run", "sh", "-ec", `cd "$0"; `+script, l.dir))
}

// buildWithKubeadm builds a cluster of master-1 and the workers, with Flannel, and with no help from yurtfleet.
func (l *lab) buildWithKubeadm(t *testing.T, workers ...string) {
	t.Helper()
	l.prepareForKubeadm(t, append([]string{"master-1"}, workers...)...)
	tag := func(key string) string {
		return regexp.MustCompile(key + `: ([^,]+),`).FindStringSubmatch(l.pristine)[1]
	}
	l.sh(t, "master-1", fmt.Sprintf(theirInit, tag("etcdTag"), tag("corednsTag")))
	require.NoError(t, os.WriteFile(l.adminConf(), []byte(l.sh(t, "master-1", "cat /etc/kubernetes/admin.conf")), 0o600))
	l.helm(t, "install flannel bundle/chart/flannel/*/*.tgz --namespace kube-flannel --create-namespace --set podCidr=10.200.0.0/16")
	l.joinWithKubeadm(t, workers...)
}

func (l *lab) joinWithKubeadm(t *testing.T, hosts ...string) {
	t.Helper()
	join := l.sh(t, "master-1", "kubeadm token create --print-join-command") + " --ignore-preflight-errors all"
	for _, host := range hosts {
		l.sh(t, host, join)
	}
	l.await(t, "master-1", kubectl+"wait --for condition=Ready --timeout 20s nodes "+strings.Join(hosts, " "))
}

func (l *lab) adminConf() string { return filepath.Join(l.dir, "admin.conf") }

// helmProgram builds Helm's own command, which the module has as a tool.
func (l *lab) helmProgram(t testing.TB) string {
	t.Helper()
	l.build(t, false, "helm.sh/helm/v4/cmd/helm")
	return filepath.Join(l.bin, "helm")
}

func (l *lab) helm(t *testing.T, args string) {
	t.Helper()
	l.onWorkstation(t, "HOME=$PWD/helm KUBECONFIG=admin.conf "+l.helmProgram(t)+" "+args)
}

// giveImage stands in for a registry that the master could pull from.
func (l *lab) giveImage(t *testing.T, archive string) {
	t.Helper()
	l.onWorkstation(t, "cp "+archive+" hosts/master-1/var/tmp/image.tar")
	l.sh(t, "master-1", "ctr -n k8s.io images import /var/tmp/image.tar; rm /var/tmp/image.tar")
}

// objects lists all that the cluster holds, less what Kubernetes expires by itself, and all that OpenYurt changes on Nodes and pods.
func (l *lab) objects(t *testing.T) snapshot {
	t.Helper()
	// A kubelet whose Node came late makes its Lease only at its next renewal.
	l.await(t, "master-1", kubectl+"-n kube-node-lease get leases $("+kubectl+"get nodes -o jsonpath={..metadata.name})")
	kinds := slices.DeleteFunc(strings.Fields(l.kubectl(t, "api-resources --verbs list -o name")), func(kind string) bool {
		return slices.Contains([]string{"events", "certificatesigningrequests", "componentstatuses"}, strings.Split(kind, ".")[0])
	})
	const each = ` --all-namespaces -o jsonpath='{range .items[*]}{.kind} {.metadata.namespace}/{.metadata.name} {.metadata.uid} %s{"\n"}{end}' 2>/dev/null`
	lines := strings.Split(strings.Join([]string{
		l.kubectl(t, "get "+strings.Join(kinds, ",")+fmt.Sprintf(each, "")),
		l.kubectl(t, "get nodes"+fmt.Sprintf(each, "{.metadata.labels} {.metadata.annotations} {.spec} {.status.conditions[*].type}")),
		l.kubectl(t, "get pods"+fmt.Sprintf(each, "{.metadata.annotations} {.spec.tolerations}")),
		l.kubectl(t, "get configmaps"+fmt.Sprintf(each, "{.metadata.resourceVersion}")),
	}, "\n"), "\n")
	for i := range lines {
		lines[i] = strings.TrimSpace(lines[i])
	}
	return lines
}

// assertObjects leaves the cluster's garbage collector a moment.
func (l *lab) assertObjects(t *testing.T, before snapshot, except ...blindSpot) {
	t.Helper()
	assertSettles(t, "the cluster", func() []string { return before.diff(l.objects(t), except...) })
}

// ofContainers is what changes on a node while pods run, and whenever a container or the kubelet is restarted.
func ofContainers(line string) bool {
	return containerTraces.MatchString(line)
}

var containerTraces = regexp.MustCompile(`/var/lib/kubelet/((pods|pod-resources|device-plugins)/|\w+_pods_state )|/last_reserved_ip|/var/log/(pods|containers)/|/run/containerd/|/var/lib/etcd/member/|` +
	`/var/lib/containerd/io.containerd.(grpc|snapshotter|runtime)|^cgroup \S*kubepods|^k8s.io (containers|tasks|snapshots|leases) |^unit \S+\.(mount|scope) `)
