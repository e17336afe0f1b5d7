//go:build linux

package e2e

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/yurtfleet/yurtfleet/templates"
)

//go:embed testdata/baseline/route-kubelet.sh
var routeKubelet string

const baselineInit = `apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
nodeRegistration: {ignorePreflightErrors: [SystemVerification]}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
networking: {podSubnet: 10.244.0.0/16}
etcd: {local: {imageTag: %s}}
dns: {imageTag: %s}
controllerManager: {extraArgs: [{name: kube-api-qps, value: "100"}, {name: kube-api-burst, value: "150"}]}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
failSwapOn: false
evictionHard: {memory.available: "0%%", nodefs.available: "0%%", nodefs.inodesFree: "0%%", imagefs.available: "0%%"}
imageGCHighThresholdPercent: 100
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: nftables
conntrack: {maxPerCore: 0}
`

const baselinePools = `{"apiVersion": "apps.openyurt.io/v1beta2", "kind": "NodePool", "metadata": {"name": "edge"}, "spec": {"type": "Edge"}}
{"apiVersion": "apps.openyurt.io/v1beta2", "kind": "NodePool", "metadata": {"name": "cloud"}, "spec": {"type": "Cloud"}}
`

// setting is a value in the lab's inventory, by a pattern for what comes before it.
func (l *lab) setting(before string) string {
	return regexp.MustCompile(before + `: ([^,}]+)`).FindStringSubmatch(l.pristine)[1]
}

// stageCharts gives yurt-manager's the readiness probe that yurtfleet does.
func (l *lab) stageCharts(b *testing.B) {
	l.put(b, "stage/pools.yaml", baselinePools)
	l.put(b, "stage/values.yaml", "image: {registry: docker.io/openyurt, tag: v1.7.0}\n")
	l.onWorkstation(b, `for chart in bundle/chart/yurt*/*/*.tgz; do tar -C stage -xzf $chart; done
		probe=stage/yurt-manager/templates/yurt-manager.yaml
		sed -i '/readinessProbe/,/failureThreshold/ { /initialDelay/d; s/periodSeconds.*/periodSeconds: 1/; s/failureThreshold.*/failureThreshold: 20/; }' $probe
		grep -q 'periodSeconds: 1$' $probe`)
}

// baselineFiles are those that yurtfleet would put on a host, less the keeper.
func baselineFiles(host string, setting func(string) string) map[string]string {
	role, _, _ := strings.Cut(host, "-")
	const units, bridge, noKeeper = "etc/systemd/system/", "usr/local/lib/bridge.sh", "/dev/null"
	files := map[string]string{
		"etc/sysctl.d/k8s.conf": "net.ipv4.ip_forward = 1\nnet.bridge.bridge-nf-call-iptables = 1\n",
		"etc/containerd/config.toml": strings.Replace(templates.Render("configs/containerd.toml", "registry.k8s.io/pause:3.10.1"),
			"sandbox_image", "restrict_oom_score_adj = true\ndisable_hugetlb_controller = true\nsandbox_image", 1),
		units + "containerd.service":                templates.Render("units/containerd.service", nil),
		units + "kubelet.service":                   templates.Render("units/kubelet.service", struct{ Keeper, CRISocket string }{Keeper: noKeeper}),
		units + "kubelet.service.d/10-kubeadm.conf": templates.Render("units/10-kubeadm.conf", []string{}),
		units + "yurtfleet-bridge.service":          templates.Render("units/yurtfleet-bridge.service", struct{ Script, Interface, PodCIDR string }{"/" + bridge, "eth0", "10.244.0.0/16"}),
		bridge:                                      templates.Render("units/yurtfleet-bridge.sh", templates.Render("units/yurtfleet-idle.sh", nil)+templates.Render("units/yurtfleet-filter.sh", nil)),
		"var/tmp/bridge.conflist":                   templates.Render("configs/bridge.conflist", struct{ IPAM, Range string }{"host-local", "POD-RANGE"}),
	}
	if role == "master" {
		files["var/tmp/kubeadm.yaml"] = fmt.Sprintf(baselineInit, setting("etcdTag"), setting("corednsTag"))
		files["etc/default/kubelet"] = "KUBELET_EXTRA_ARGS=--node-labels=" + edgeLabel + "=false\n"
	} else {
		files["var/tmp/route-kubelet.sh"], files["var/lib/openyurt/kubelet.conf"] = routeKubelet, templates.Render("configs/hub-kubelet.conf", nil)
		files["etc/default/kubelet"] = fmt.Sprintf("KUBELET_EXTRA_ARGS=--node-labels=%s=%s,%s=%t\n", poolLabel, role, edgeLabel, role == "edge")
		files[units+"yurthub.service"] = templates.Render("units/yurthub.service", struct {
			Flags        []string
			Keeper       string
			BootsOffline bool
		}{Keeper: noKeeper, Flags: []string{
			"--node-name=" + host, "--node-ip=" + setting(host+", address"), "--nodepool-name=" + role, "--working-mode=" + role,
			"--server-addr=https://10.77.0.11:6443", "--bootstrap-mode=kubeletcertificate", "--namespace=kube-system", "--v=2",
		}})
	}
	return files
}

// No test runs the benchmarks, so this one notices a template that has outgrown them.
func TestBaselineFiles(t *testing.T) {
	for _, host := range fleetHosts() {
		assert.NotPanics(t, func() { baselineFiles(host, strings.ToUpper) }, host)
	}
}

// stageHost lays out a host's files, programs and images in stage/HOST. That is not timed.
func (l *lab) stageHost(b *testing.B, host string) {
	for path, content := range baselineFiles(host, l.setting) {
		l.put(b, filepath.Join("stage", host, path), content)
	}
	programs, images := "containerd runc kubeadm kubelet crictl", "pause kube-proxy coredns busybox"
	if strings.HasPrefix(host, "master") {
		programs, images = programs+" kubectl", images+" etcd kube-apiserver kube-controller-manager kube-scheduler yurt-manager"
	} else {
		programs += " yurthub"
	}
	l.onWorkstation(b, fmt.Sprintf(`bundle=$PWD/bundle; cd stage/%s; mkdir -p usr/local/bin opt/cni/bin var/tmp/images
		for name in %s; do ln -s $bundle/binary/$name/*/amd64/* usr/local/bin; done
		ln -s $bundle/binary/cni-plugins/*/amd64/* opt/cni/bin
		for name in %s; do ln -s $bundle/image/*+$name/*/amd64/image.tar var/tmp/images/$name.tar; done`, host, programs, images))
}
