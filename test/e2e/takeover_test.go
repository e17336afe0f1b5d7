//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// theirHosts are joined by kubeadm, and newHosts by yurtfleet.
func theirHosts() []string { return []string{"master-1", "cloud-1", "edge-1"} }
func newHosts() []string   { return []string{"cloud-2", "edge-2"} }

const (
	selectNew   = "--host=cloud-2,edge-2"
	masterEntry = "  master:\n    - {name: master-1, address: 10.77.0.11}\n"
)

// newTheirCluster has plain kubeadm and Helm build a cluster of theirHosts. Its edge-3 is bare, and not in the inventory.
func newTheirCluster(t *testing.T, upArgs ...string) (*lab, *steps) {
	requireFlannel(t)
	l := newLab(t, append([]string{"--cni", "flannel", "--edge", "3"}, upArgs...)...)
	l.requireOpenYurt(t)
	l.keepEdit(t, "  kubernetes: 1.34.3\n", "", "  openyurt: 1.7.0\n", "", "  network: {cni: flannel}\n", "", "    - {name: edge-3, address: 10.77.2.13}\n", "")
	s := &steps{t: t}
	s.run("kubeadm builds it", func(t *testing.T) {
		l.buildWithKubeadm(t, theirHosts()[1:]...)
		l.kubectl(t, "create deployment web --image lab.invalid/busybox:1 --replicas 4 -- httpd -f -p 8080")
		l.startWeb(t, "cloud-1", "edge-1")
		l.await(t, "master-1", kubectl+"wait --for condition=Ready --timeout 20s --all --all-namespaces pods")
	})
	return l, s
}

func checkTakeover(t *testing.T) {
	l, s := newTheirCluster(t, "--cloud", "2")
	s.run("convert and revert", func(t *testing.T) { checkConversion(t, l) })
	s.run("operator", func(t *testing.T) { checkOperator(t, l) })
	s.run("OpenYurt by Helm", func(t *testing.T) { checkHandInstalled(t, l) })
	s.run("adopt", func(t *testing.T) { checkAdoption(t, l) })
}

func checkConversion(t *testing.T, l *lab) {
	theirs := "--host=" + strings.Join(theirHosts(), ",")
	hosts, objects := l.snapshots(t, theirHosts()...), l.objects(t)
	s := &steps{t: t}
	s.run("what is not asked for is not touched", func(t *testing.T) {
		for _, command := range [][]string{{"status"}, {"plan", "--exit-code"}, {"apply"}, {"reset", "--yes"}} {
			assert.Equal(t, all("ok", theirHosts()...), l.run(t, 0, append(command, theirs)...).results(), command)
		}
		l.edit(t, "  name: lab\n", "  kubernetes: 1.33.4\n")
		defer l.edit(t)
		assert.Contains(t, l.run(t, 2, "convert", theirs).summary.Error, "the cluster runs with 1.34.3")
		l.edit(t)
		l.kubectl(t, "label node edge-1 "+edgeLabel+"=true")
		assert.Contains(t, l.run(t, 2, "convert", theirs).summary.Error, "would start to convert or revert edge-1")
		l.kubectl(t, "label node edge-1 "+edgeLabel+"-")
		l.assertObjects(t, objects)
	})
	s.run("a mistyped repository is installed, for the next run to correct", func(t *testing.T) {
		l.edit(t, "  images: {", "  kubeconfig: ./admin.conf\n  images: {openyurtRepository: lab.invalid/mistyped, ", masterEntry, "")
		defer l.edit(t)
		assert.Contains(t, l.run(t, 1, "convert", "--host", "edge-1", "--ready-timeout", "5s").summary.Error, "await-yurt-manager")
		assert.Contains(t, l.kubectl(t, "-n kube-system get deployment yurt-manager -o wide"), "lab.invalid/mistyped/yurt-manager")
	})
	s.run("a conversion that fails leaves the node Ready and plain", func(t *testing.T) {
		obstacle := obstacles("edge-1", "")["grant-autonomy"]
		l.sh(t, "master-1", obstacle.set)
		failed := l.run(t, 1, "convert", theirs)
		l.sh(t, "master-1", obstacle.lift)
		assert.Equal(t, map[string]string{"master-1": "changed", "cloud-1": "changed", "edge-1": "rolled-back"}, failed.results())
		assert.Equal(t, "grant-autonomy", failed.host("edge-1").Step)
		l.assertPlain(t, "edge-1")
		l.assertSnapshot(t, "edge-1", hosts["edge-1"], ofContainers, ourFolder, containing(" kube-proxy ")) // its rules for yurt-manager's Service
	})
	s.run("convert", func(t *testing.T) {
		assert.Equal(t, map[string]string{"cloud-1": "ok", "edge-1": "changed"}, l.run(t, 0, "convert", theirs, "--restart-containers", "all").results())
		l.assertConverted(t, "cloud-1", "edge-1")
		assert.Equal(t, "169.254.2.1", l.apiSeenBy(t, "edge-1"))
		assert.Equal(t, "10.201.0.1", l.apiSeenBy(t, "cloud-1"), "by default, only the system's containers are restarted")
		l.checkPodNetwork(t, "cloud-1", "edge-1")
		running := l.processes(t, "master-1")
		assert.Equal(t, all("ok", theirHosts()...), l.run(t, 0, "apply", theirs).results())
		assert.Equal(t, running, l.processes(t, "master-1"))
	})
	s.run("a kubelet that cannot do without its hub keeps it", func(t *testing.T) {
		const readdress = "sed -i s/:%d$/:%d/ /etc/kubernetes/kubelet.conf"
		l.sh(t, "edge-1", fmt.Sprintf(readdress, 6443, 9))
		defer l.sh(t, "edge-1", fmt.Sprintf(readdress, 9, 6443))
		failed := l.run(t, 1, "revert", "--host", "edge-1", "--ready-timeout", "10s").host("edge-1")
		assert.Equal(t, "rolled-back", failed.Result)
		assert.Contains(t, failed.Error, "the restarted kubelet to reach the API")
		l.assertConverted(t, "edge-1")
	})
	s.run("hosts join the converted cluster", func(t *testing.T) {
		assert.Equal(t, all("changed", newHosts()...), l.run(t, 0, "join", selectNew).results())
		l.assertConverted(t, newHosts()...)
		l.run(t, 0, "reset", selectNew, "--yes", "--keep-artifacts")
		l.requireNodes(t, theirHosts()...)
	})
	s.run("revert --all", func(t *testing.T) {
		l.kubectl(t, "create -f - <<'POOL'\n"+otherPool+"\nPOOL")
		assert.Contains(t, l.run(t, 2, "revert", "--all").summary.Error, "would be lost with OpenYurt: nodepools other\n")
		l.kubectl(t, "delete nodepool other")
		assert.Contains(t, l.run(t, 2, "revert", "--all", "--exclude", "edge-1").summary.Error, "would leave: edge-1\n")

		l.run(t, 0, "revert", "--all")
		l.assertPlain(t, "cloud-1", "edge-1")
		assert.Equal(t, "10.201.0.1", l.apiSeenBy(t, "edge-1"))
		l.checkPodNetwork(t, "cloud-1", "edge-1")
		l.assertNoConversionJobs(t)
		l.assertObjects(t, objects)
		for _, host := range theirHosts() {
			l.assertSnapshot(t, host, hosts[host], ofContainers)
		}
	})
}

// ourFolder keeps the uploads through a rollback.
func ourFolder(line string) bool { return strings.Contains(line, " /var/lib/yurtfleet") }

// apiSeenBy is the API's address in the environment of a node's web pod.
func (l *lab) apiSeenBy(t *testing.T, host string) string {
	t.Helper()
	return l.await(t, "master-1", kubectl+"exec web-"+host+` -- sh -c 'echo $KUBERNETES_SERVICE_HOST'`)
}

// proxysAPI is the same for its kube-proxy.
const proxysAPI = `tr '\0' '\n' <"/proc/$(pgrep --exact kube-proxy)/environ" | sed -n 's/^KUBERNETES_SERVICE_HOST=//p' | grep .`

func (l *lab) assertConverted(t *testing.T, hosts ...string) {
	t.Helper()
	l.await(t, "master-1", kubectl+"wait --for condition=Ready --timeout 20s nodes "+strings.Join(hosts, " "))
	for _, host := range hosts {
		role, _, _ := strings.Cut(host, "-")
		node := l.nodes(t)[host]
		assert.Subset(t, node.Labels, map[string]string{poolLabel: role, edgeLabel: fmt.Sprint(role == "edge")})
		assert.Equal(t, role == "edge", node.Annotations["node.openyurt.io/autonomy-duration"] == "0s", host)
		assert.False(t, node.Spec.Unschedulable)
		assert.Contains(t, l.sh(t, host, "ps -ww -o args= -C kubelet"), "--kubeconfig=/var/lib/openyurt/kubelet.conf")
		assert.Equal(t, "169.254.2.1", l.await(t, host, proxysAPI))
	}
	l.assertNoConversionJobs(t)
}

func (l *lab) assertPlain(t *testing.T, hosts ...string) {
	t.Helper()
	for _, host := range hosts {
		// A lease that is renewed from now on shows that the kubelet gets through by itself.
		lease := kubectl + "-n kube-node-lease get lease -o jsonpath={.spec.renewTime} " + host
		assert.Empty(t, l.sh(t, host, "pgrep -l yurthub || true; ps -ww -o args= -C kubelet | grep openyurt || true"))
		l.await(t, "master-1", "[ $("+lease+") != "+l.sh(t, "master-1", lease)+" ]")
		l.kubectl(t, "wait --for condition=Ready --timeout 0s node/"+host)
		metadata, err := json.Marshal(l.nodes(t)[host].ObjectMeta)
		require.NoError(t, err)
		assert.NotContains(t, string(metadata), "openyurt")
		assert.False(t, l.nodes(t)[host].Spec.Unschedulable)
		service := l.kubectl(t, "get service kubernetes -o jsonpath={.spec.clusterIP}")
		assert.Equal(t, service, l.await(t, host, proxysAPI))
		l.await(t, host, "timeout 3 bash -c 'exec 3<>/dev/tcp/"+service+"/443'")
	}
}

// assertNoConversionJobs goes by the events too, which outlive a Job.
func (l *lab) assertNoConversionJobs(t *testing.T) {
	t.Helper()
	assert.NotContains(t, l.kubectl(t, "get jobs,events --all-namespaces -o name"), "node-servant")
}

// likeYurtadm converts a node with upstream's paths and flags, and none of our records.
const likeYurtadm = `install /var/tmp/yurthub /usr/local/bin; rm /var/tmp/yurthub
mkdir /etc/systemd/system/yurthub.service.d /var/lib/openyurt
printf '[Service]\nExecStart=/usr/local/bin/yurthub\nRestart=always\n' >/etc/systemd/system/yurthub.service
printf '[Service]\nExecStart=\nExecStart=/usr/local/bin/yurthub --node-name=edge-1 --nodepool-name=edge --server-addr=https://10.77.0.11:6443 --bootstrap-mode=kubeletcertificate\n' \
	>/etc/systemd/system/yurthub.service.d/10-yurthub.conf
ip link add hub-dummy0 type bridge; systemctl start yurthub
printf '{"apiVersion": "v1", "kind": "Config", "clusters": [{"name": "hub", "cluster": {"server": "http://127.0.0.1:10261"}}],
	"contexts": [{"name": "hub", "context": {"cluster": "hub"}}], "current-context": "hub"}' >/var/lib/openyurt/kubelet.conf
sed -i 's|"$| --kubeconfig=/var/lib/openyurt/kubelet.conf --bootstrap-kubeconfig= "|' /var/lib/kubelet/kubeadm-flags.env
systemctl restart kubelet`

func checkHandInstalled(t *testing.T, l *lab) {
	l.giveImage(t, "bundle/image/*+yurt-manager/*/amd64/image.tar")
	// As OpenYurt's manual has it: without the chart that lets hubs work.
	l.helm(t, "install yurt-manager bundle/chart/yurt-manager/*/*.tgz --namespace kube-system --set image.registry=docker.io/openyurt,image.tag=v1.6.1")
	s := &steps{t: t}
	s.run("an old version is named", func(t *testing.T) {
		assert.Contains(t, l.run(t, 2, "join", selectNew).summary.Error, `unsupported OpenYurt version "1.6.1"`)
		l.helm(t, "upgrade yurt-manager bundle/chart/yurt-manager/*/*.tgz --namespace kube-system --set image.registry=docker.io/openyurt,image.tag=v1.7.0")
		l.kubectl(t, `-n kube-system patch deployment yurt-manager --type json -p '[{"op": "remove", "path": "/spec/template/spec/containers/0/readinessProbe/initialDelaySeconds"}]'`)
	})
	const generation = "-n kube-system get deployment yurt-manager -o jsonpath={.metadata.generation}"
	manager := l.kubectl(t, generation)
	s.run("hosts join by kubeconfig alone", func(t *testing.T) {
		l.edit(t, "  name: lab\n", "  kubeconfig: ./admin.conf\n", masterEntry, "")
		defer l.edit(t)
		assert.Equal(t, all("changed", newHosts()...), l.run(t, 0, "join", selectNew).results())
		l.assertConverted(t, newHosts()...)
		l.run(t, 0, "reset", selectNew, "--yes", "--keep-artifacts")
	})
	s.run("hosts join by token", func(t *testing.T) { checkTokenJoin(t, l) })
	s.run("a node that others have converted is left, and can be reverted", func(t *testing.T) {
		before := l.snapshot(t, "edge-1")
		l.onWorkstation(t, "cp bundle/binary/yurthub/*/amd64/yurthub hosts/edge-1/var/tmp")
		l.sh(t, "edge-1", likeYurtadm)
		l.kubectl(t, "label node edge-1 --as system:node:edge-1 --as-group system:nodes "+poolLabel+"=edge "+edgeLabel+"=true")
		l.kubectl(t, "annotate node edge-1 node.beta.openyurt.io/autonomy=true")
		l.await(t, "master-1", kubectl+"get pod web-edge-1 -o yaml | grep -q original-unreachable")
		assert.Equal(t, "ok", l.run(t, 0, "convert", "--host", "edge-1").host("edge-1").Result)
		assert.Equal(t, "changed", l.run(t, 0, "revert", "--host", "edge-1").host("edge-1").Result)
		l.assertPlain(t, "edge-1")
		l.assertSnapshot(t, "edge-1", before, ofContainers)
		assert.EqualValues(t, 5, *l.pod(t, "web-edge-1").Spec.Tolerations[0].TolerationSeconds)
	})
	s.run("revert --all leaves their yurt-manager", func(t *testing.T) {
		l.run(t, 0, "revert", "--all")
		l.assertPlain(t, newHosts()...)
		assert.Equal(t, manager, l.kubectl(t, generation))
		assert.Empty(t, l.kubectl(t, "get nodepools,yurtstaticsets --all-namespaces -o name"))
		l.assertNoConversionJobs(t)
	})
}

// tokenFlags makes a token, and returns the flags that kubeadm prints for it, but for the server.
func (l *lab) tokenFlags(t *testing.T) []string {
	t.Helper()
	return strings.Fields(l.sh(t, "master-1", "kubeadm token create --ttl 10m --print-join-command"))[3:]
}

func checkTokenJoin(t *testing.T, l *lab) {
	const readdress = "-n kube-public get configmap cluster-info -o yaml | sed s/%s/%s/ | " + kubectl + "replace -f -"
	l.kubectl(t, fmt.Sprintf(readdress, "10.77.0.11", "10.77.99.99"))
	defer l.kubectl(t, fmt.Sprintf(readdress, "10.77.99.99", "10.77.0.11"))
	l.edit(t, masterEntry, "", "name: cloud-2,", "name: cloud-2, labels: {rack: a}, taints: [\"slow:PreferNoSchedule\"],",
		"extra: [", "extra: ["+l.kubectl(t, `-n kube-flannel get daemonset -o jsonpath='{range ..initContainers[*]}{.image}, {end}'`)+" ")
	defer l.edit(t)
	flags := l.tokenFlags(t)
	join := func(more ...string) []string { return append([]string{"join", "--server", "10.77.0.11:6443"}, more...) }

	wrongHash := "sha256:" + strings.Repeat("0", 64)
	assert.Contains(t, l.run(t, 1, join(selectNew, flags[0], flags[1], flags[2], wrongHash)...).summary.Error, "and not the one that was given")
	assert.Contains(t, l.run(t, 1, join(selectNew, flags[0], "abcdef.0123456789abcdef", flags[2], flags[3])...).summary.Error, "refuses the token")

	cloud := l.start(t, 0, join(append(flags, "--host", "cloud-2")...)...)
	edge := l.run(t, 0, join("edge-2", "--node-type", "edge", "--node-name", "edge-2", flags[0], flags[1], "--discovery-token-unsafe-skip-ca-verification")...)
	assert.NotContains(t, edge.output+cloud().output, strings.Split(flags[1], ".")[1])
	l.assertConverted(t, newHosts()...)
	assert.Equal(t, "a", l.nodes(t)["cloud-2"].Labels["rack"])
	assert.Equal(t, []string{"slow:PreferNoSchedule"}, taintsOf(l.nodes(t)["cloud-2"]))
	assert.Equal(t, all("ok", newHosts()...), l.run(t, 0, join(append(flags, selectNew)...)...).results())
	for _, host := range newHosts() { // a token cannot wait for Flannel, whose routes would upset the next snapshot
		l.await(t, "edge-1", "ip route | grep -F "+l.kubectl(t, "get node "+host+" -o jsonpath={.spec.podCIDR}"))
	}
}

func checkAdoption(t *testing.T, l *lab) {
	l.run(t, 0, "reset", selectNew, "--yes")
	written := succeed(t, l.yurtfleet(t, "inventory", "from-cluster", "--kubeconfig", l.adminConf()))
	l.pristine = strings.Replace(written, "\ncluster:\n", "\nssh: {config: ./ssh_config}\ncluster:\n  bundle: ./bundle\n", 1) + "\n"
	require.NoError(t, os.WriteFile(filepath.Join(l.dir, "inventory.yaml"), []byte(l.pristine), 0o600))
	hosts := append(theirHosts(), "edge-3")

	const daemons = "pgrep --exact 'kubelet|containerd|kube-proxy|etcd|kube-apiserver'"
	before := map[string]string{}
	for _, host := range hosts {
		before[host] = l.sh(t, host, daemons)
	}
	adopted := l.run(t, 0, "adopt")
	assert.Equal(t, all("changed", hosts...), adopted.results())
	assert.Contains(t, adopted.host("edge-1").Packaged, packagedFile{"kubelet", "/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf"})
	assert.Equal(t, all("ok", hosts...), l.run(t, 0, "adopt").results())
	l.keepEdit(t, `{name: edge-1,`, `{name: edge-1, labels: {screen: touch},`)
	l.run(t, 0, "apply")
	assert.Equal(t, "touch", l.nodes(t)["edge-1"].Labels["screen"])
	for _, host := range hosts {
		assert.Equal(t, before[host], l.sh(t, host, daemons), host)
	}

	l.sh(t, "edge-1", "systemctl stop kubelet")
	assert.True(t, l.run(t, 0, "apply").started("edge-1", "start-kubelet"))

	const leftovers = "pgrep -l 'kube|etcd|pause' || true; ls -d /etc/kubernetes /var/lib/kubelet /var/lib/yurtfleet 2>/dev/null || true; dpkg --verify kubelet; test -x /usr/bin/kubelet"
	l.run(t, 0, "reset", "--host", "edge-3", "--yes", "--no-drain")
	l.requireNodes(t, theirHosts()...)
	l.run(t, 0, "reset", "--all", "--yes")
	for _, host := range hosts {
		assert.Empty(t, l.sh(t, host, leftovers), host)
	}
}
