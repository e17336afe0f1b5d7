package kubeadm

import (
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/overlay"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/testdata/golden"
)

type table = map[string]any

func TestKubeletFiles(t *testing.T) {
	users := inventory.Kubelet{
		Config: inventory.Overlay{"maxPods": 50, "evictionHard": table{"memory.available": "5%"}, "providerID": "no"},
		Args:   inventory.Args{"v": "2", "odd": `%h $HOME "a\b"`},
	}
	for _, file := range kubeletFiles(users, "/etc/resolv.conf", "")[1:] {
		golden.Check(t, path.Base(file.Path), file.Content)
	}
}

func TestPinnedSettings(t *testing.T) {
	check := func(h inventory.Host) error { return RefusePinnedSettings([]inventory.Host{{}, h}) }
	require.NoError(t, check(inventory.Host{Kubelet: inventory.Kubelet{Config: inventory.Overlay{"healthzPort": int64(10248), "healthzBindAddress": "0.0.0.0"}}}))
	require.ErrorContains(t, check(inventory.Host{Kubelet: inventory.Kubelet{Config: inventory.Overlay{"healthzPort": int64(0)}}}), `kubelet.config.healthzPort cannot be "0"`)
	require.ErrorContains(t, check(inventory.Host{HubArgs: inventory.Args{"proxy-port": "1"}}), "yurthub.args.proxy-port")
}

func TestFixedChangesAreNamed(t *testing.T) {
	running := inventory.ControlPlane{Kubeadm: inventory.Overlay{"featureGates": table{"A": true}, "encryptionAlgorithm": "RSA-4096"}}
	mutableFields := inventory.ControlPlane{Etcd: inventory.Args{"heartbeat-interval": "200"}, Kubeadm: overlay.Merge(running.Kubeadm, inventory.Overlay{
		"apiServer": table{"certSANs": []any{"a"}, "extraVolumes": []any{table{"name": "audit"}}},
		"etcd":      table{"local": table{"extraEnvs": []any{table{"name": "A"}}}},
	})}
	require.NoError(t, RefuseFixedChanges(running, mutableFields))
	require.NoError(t, RefuseFixedChanges(mutableFields, running))

	err := RefuseFixedChanges(running, inventory.ControlPlane{Etcd: inventory.Args{"wal-dir": "/w"}, Kubeadm: inventory.Overlay{
		"encryptionAlgorithm": "RSA-4096", "etcd": table{"local": table{"peerCertSANs": []any{"a"}}},
	}})
	require.Error(t, err)
	var named []string
	for line := range strings.Lines(err.Error()) {
		named = append(named, strings.Fields(line)[0])
	}
	assert.Equal(t, []string{"cluster.kubeadm.config.etcd.local.peerCertSANs", "cluster.kubeadm.config.featureGates.A", "cluster.etcd.args.wal-dir", "hint:"}, named)
}

func TestOnlyChangedComponentsRestart(t *testing.T) {
	ran := inventory.ControlPlane{APIServer: inventory.Args{"v": "2", "authorization-config": cluster.RuleFile}, Scheduler: inventory.Args{"v": "2"}}
	ran.ControllerManager = inventory.Args{"kube-api-qps": "100", "kube-api-burst": "150"}
	asked := inventory.ControlPlane{APIServer: inventory.Args{"v": "2"}, Etcd: inventory.Args{"log-level": "warn"}}
	n := &node.Node{Host: new(inventory.Host), Cluster: cluster.New(&inventory.Inventory{Cluster: inventory.Cluster{ControlPlane: asked}}, 0)}
	marks := map[facts.MarkKey]string{facts.MarkCluster: "ca"}
	for _, part := range components() {
		marks[part.mark(ran).Key] = part.mark(ran).Value
	}
	n.Facts.Journal.Marks = facts.ParseMarks(marks)
	change := checkControlPlane(n)
	assert.Equal(t, []string{"etcd", "kube-scheduler"}, change.Restarts)
	diffs, err := change.Diffs(t.Context())
	require.NoError(t, err)
	require.Len(t, diffs, 2)
	assert.Equal(t, []string{"", "args:\n  log-level: warn\n", "args:\n  v: \"2\"\n", ""}, []string{diffs[0].Old, diffs[0].New, diffs[1].Old, diffs[1].New})
}

func TestEtcdKeepsItsMembership(t *testing.T) {
	args, err := etcdMembership([]byte(`spec: {containers: [{command: [etcd, --name=b, "--initial-cluster=a=https://a:2380,b=https://b:2380", --initial-cluster-state=existing]}]}`))
	require.NoError(t, err)
	assert.Equal(t, inventory.Args{"initial-cluster": "a=https://a:2380,b=https://b:2380", "initial-cluster-state": "existing"}, args)
}

func TestProxySettingsComeAndGo(t *testing.T) {
	const kubeadms = `apiVersion: kubeproxy.config.k8s.io/v1alpha1
bindAddress: 0.0.0.0
clientConnection:
  kubeconfig: /var/lib/kube-proxy/kubeconfig.conf
clusterCIDR: 10.244.0.0/16
ipvs:
  strictARP: true
kind: KubeProxyConfiguration
`
	configMap := &corev1.ConfigMap{Data: map[string]string{proxyKey: kubeadms}}
	follow := func(users inventory.Overlay) proxyEdit {
		edit, err := editProxy(configMap, "10.244.0.0/16", users)
		require.NoError(t, err)
		configMap.Data[proxyKey], configMap.Annotations = edit.new, map[string]string{proxySettings: edit.settings}
		return edit
	}
	users := inventory.Overlay{"clusterCIDR": "10.0.0.0/8", "ipvs": table{"scheduler": "lc"}, "clientConnection": table{"burst": int64(5000000)}}
	set := follow(users).new
	for _, line := range []string{"clusterCIDR: 10.0.0.0/8\n", "  scheduler: lc\n  strictARP: true\n", "  burst: 5000000\n  kubeconfig: /var"} {
		assert.Contains(t, set, line)
	}
	assert.Equal(t, proxyEdit{set, set, configMap.Annotations[proxySettings]}, follow(users))
	assert.Equal(t, kubeadms, follow(nil).new, "what someone else set stays")
}
