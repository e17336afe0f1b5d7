package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/overlay"
)

func builtWith(t *testing.T, kubernetes string) Spec {
	spec, err := NewSpec(inventory.Cluster{Kubernetes: kubernetes})
	require.NoError(t, err)
	return spec
}

func TestAnUpgradeTakesAlongWhatIsNotPinned(t *testing.T) {
	old := builtWith(t, "1.33.4")
	old.Containerd, old.Runc = "2.0.0", "1.0.0"
	same, err := old.UpgradedTo(inventory.Cluster{})
	require.NoError(t, err)
	assert.Equal(t, old, same, "a new yurtfleet upgrades nothing by itself")

	upgraded, err := old.UpgradedTo(inventory.Cluster{Kubernetes: "1.34.3"})
	require.NoError(t, err)
	want := builtWith(t, "1.34.3")
	want.Containerd, want.Runc = old.Containerd, old.Runc
	assert.Equal(t, want, upgraded)

	old.CoreDNSTag = "v1.99.0"
	pinned, err := old.UpgradedTo(inventory.Cluster{Kubernetes: "1.34.3", ContainerdVersion: "2.1.0", Images: inventory.Images{EtcdTag: old.EtcdTag}})
	require.NoError(t, err)
	assert.Equal(t, []string{old.EtcdTag, "v1.99.0", "2.1.0", builtWith(t, "1.34.3").Runc}, []string{pinned.EtcdTag, pinned.CoreDNSTag, pinned.Containerd, pinned.Runc})
}

func TestUpgradesThatAreRefused(t *testing.T) {
	for _, c := range []struct{ from, to, etcd, want string }{
		{"1.33.10", "1.33.9", "", "cannot be downgraded"},
		{"1.34.0", "1.33.9", "", "cannot be downgraded"},
		{"1.32.3", "1.34.3", "", "no minor release can be skipped"},
		{"1.33.4", "1.34.3", "3.5.1-0", "etcdTag is 3.5.1-0"},
		{"1.33.4", "1.34.3", "3.7.0-0", "etcd would go from"},
		{"1.33.4", "1.34.3", "3.6.4-0", "no etcdutl"},
	} {
		_, err := builtWith(t, c.from).UpgradedTo(inventory.Cluster{Kubernetes: c.to, Images: inventory.Images{EtcdTag: c.etcd}})
		assert.ErrorContains(t, err, c.want, c)
	}
}

func TestEtcdLeaves35OnlyFromALatePatch(t *testing.T) {
	for tag, refused := range map[string]bool{"3.5.16-0": true, "v3.5.23": true, "3.5.24-0": false, "v3.5.27": false} {
		old := builtWith(t, "1.33.4")
		old.EtcdTag = tag
		_, err := old.UpgradedTo(inventory.Cluster{Kubernetes: "1.34.3"})
		assert.Equal(t, refused, err != nil, tag)
		for _, way := range []inventory.Cluster{{Kubernetes: "1.33.13"}, {Kubernetes: "1.34.3", Images: inventory.Images{EtcdTag: tag}}} {
			_, err = old.UpgradedTo(way)
			assert.NoError(t, err, tag)
		}
	}
}

func TestEtcdWarnings(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"3.5.24-0", "3.6.5-0", "members that were removed"},
		{"3.6.4-0", "3.6.4-0", "no etcdutl"},
		{"v3.5.26", "3.6.5-0", ""},
		{"3.5.16-0", "3.5.24-0", ""},
		{"3.5.24-0", "3.5.24-0", ""},
		{"3.5.24-0", "custom", ""},
		{"3.6.4-0", "3.6.5-0", ""},
	} {
		running := New(new(inventory.Inventory), 0)
		running.connection.Store(new(connection))
		running.live().spec.Store(&Spec{EtcdTag: c.from})
		running.Spec.EtcdTag = c.to
		if warnings := running.EtcdWarnings(); c.want == "" {
			assert.Empty(t, warnings, c)
		} else if assert.Len(t, warnings, 1, c) {
			assert.Contains(t, warnings[0], c.want)
		}
	}
}

func TestAClusterWithoutEtcdutlCanStillBeUpgraded(t *testing.T) {
	old := builtWith(t, "1.34.1")
	old.EtcdTag = "3.6.4-0"
	require.NoError(t, old.Release().Check())
	for pinned, want := range map[string]string{"": "3.6.5-0", "3.6.4-0": "3.6.4-0"} {
		upgraded, err := old.UpgradedTo(inventory.Cluster{Kubernetes: "1.34.3", Images: inventory.Images{EtcdTag: pinned}})
		require.NoError(t, err)
		assert.Equal(t, want, upgraded.EtcdTag)
	}
}

func TestSkewCountsEveryNode(t *testing.T) {
	node := func(name, version string, labels map[string]string) *corev1.Node {
		object := new(corev1.Node)
		object.Name, object.Labels, object.Status.NodeInfo.KubeletVersion = name, labels, version
		return object
	}
	master := map[string]string{kube.ControlPlaneLabel: ""}
	fit := []*corev1.Node{node("m1", "v1.33.4", master), node("old", "v1.31.0+theirs", nil), node("unheard-of", "", nil)}
	require.NoError(t, CheckSkew("1.34.3", fit))
	err := CheckSkew("1.34.3", append(fit, node("offline", "v1.30.9", nil), node("m2", "v1.32.3", master)))
	require.ErrorContains(t, err, "offline runs Kubernetes 1.30.9")
	assert.ErrorContains(t, err, "m2 runs Kubernetes 1.32.3")
}

func TestOnlyAStatedSwitchChangesTheCluster(t *testing.T) {
	on, off := inventory.Cluster{Raven: new(true)}, inventory.Cluster{Raven: new(false), Network: inventory.Network{EdgeDNS: new(false)}}
	plain := builtWith(t, "1.34.3")
	require.ErrorContains(t, plain.Conflicts(on), "cluster.raven is on, but the cluster runs with off")
	require.ErrorContains(t, plain.Conflicts(off), "cluster.network.edgeDNS is off")

	older := plain
	older.Raven = "0.4.1"
	assert.Equal(t, older, older.withSwitches(inventory.Cluster{}))
	assert.Equal(t, older, older.withSwitches(on), "a new yurtfleet upgrades nothing by itself")
	assert.Contains(t, older.Release().Charts(), older.Release().RavenChart())
	assert.NotContains(t, older.withSwitches(off).Release().Charts(), older.Release().RavenChart())
}

func TestRavenAddsToTheUsersSettings(t *testing.T) {
	volume := map[string]any{"name": "audit"}
	users := inventory.ControlPlane{APIServer: inventory.Args{"v": "2"}, Kubeadm: inventory.Overlay{"apiServer": map[string]any{"extraVolumes": []any{volume}}}}
	c := New(&inventory.Inventory{Cluster: inventory.Cluster{ControlPlane: users}}, 0)
	c.Spec.Raven = "0.4.4"
	settings := c.ControlPlane()
	assert.Equal(t, inventory.Args{"v": "2", "authorization-config": RuleFile, "kubelet-preferred-address-types": "Hostname"}, settings.APIServer)
	assert.Regexp(t, `^\[\{"name":"audit"\},\{.*"mountPath":"/etc/resolv.conf"`, overlay.JSON(overlay.At(settings.Kubeadm, "apiServer", "extraVolumes")))
	c.Spec.Raven = ""
	assert.JSONEq(t, `{"apiServer":{"extraVolumes":[{"name":"audit"}]}}`, overlay.JSON(c.ControlPlane().Kubeadm))
}

func TestAForeignClustersHostsKeepTheirRuntime(t *testing.T) {
	for _, c := range []struct {
		spec            Spec
		installed, want string
	}{
		{Spec{Foreign: true}, "", "2.3.9 1.5.4"},
		{Spec{Foreign: true}, "2.3.9", "2.3.9 1.5.4"},
		{Spec{Foreign: true}, "2.2.7", "2.2.7 1.4.3"},
		{Spec{Foreign: true, Containerd: "2.2.7"}, "", "2.2.7 1.4.3"},
		{Spec{Foreign: true, Containerd: "2.2.7"}, "2.2.7", "2.2.7 1.4.3"},
		{Spec{Foreign: true, Containerd: "2.3.9"}, "2.2.7", "2.3.9 1.5.4"},
		{Spec{Containerd: "2.2.10", Runc: "1.5.4"}, "2.2.7", "2.2.10 1.5.4"},
	} {
		release := c.spec.Release()
		refs := append(release.Runtime("arm64"), release.CNIPlugins("arm64"))
		kept := c.spec.KeepRuntime(refs, c.installed)
		assert.Equal(t, c.want, kept[0].Version+" "+kept[1].Version, c)
		assert.Equal(t, refs[2], kept[2])
		assert.Equal(t, release.Runtime("arm64"), refs[:2], "the caller's list stays")
	}
}
