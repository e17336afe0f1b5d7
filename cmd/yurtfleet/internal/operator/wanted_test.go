package operator

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
)

func example(t *testing.T) Spec {
	text, err := os.ReadFile("../../../../examples/operator/yurtcluster.yaml")
	require.NoError(t, err)
	var resource struct {
		metav1.TypeMeta `json:",inline"`
		YurtCluster     `json:",inline"`
	}
	require.NoError(t, yaml.UnmarshalStrict(text, &resource))
	return resource.Spec
}

func shops() (nodes []*corev1.Node) {
	for name, set := range map[string]labels.Set{
		"gateway": nil, "till-1": {"city": "berlin"}, "till-2": nil, "till-13": {"place": "shop"}, "till-2b": nil, "old-till-3": nil,
		"camera": {"place": "shop"}, "till-0": {kube.ControlPlaneLabel: ""},
	} {
		nodes = append(nodes, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: set}})
	}
	return nodes
}

func TestTheExampleMatches(t *testing.T) {
	w, err := resolve(example(t), shops())
	require.NoError(t, err)
	places := map[string]string{}
	for name, h := range w.hosts {
		places[name] = string(h.Role) + " " + h.Pool
		assert.Equal(t, inventory.SSH{User: "ubuntu", HostKeyAlias: name, StrictHostKeys: true}, h.SSH)
	}
	assert.Equal(t, map[string]string{"gateway": "cloud cloud", "till-1": "edge berlin", "till-2": "edge edge", "camera": "edge edge"}, places)
	assert.Equal(t, inventory.Autonomy{Enabled: true, Duration: 72 * time.Hour}, w.hosts["till-1"].Autonomy)
	assert.Equal(t, inventory.Args{"v": "3"}, w.hosts["till-2"].HubArgs)
	assert.Empty(t, w.hosts["gateway"].HubArgs)
}

func TestAListedDefaultPoolGivesAllItsNodesItsSettings(t *testing.T) {
	spec := example(t)
	spec.Pools = []Pool{{Name: "edge", Autonomy: "1h", Nodes: NodeSet{Names: []string{"till-2"}}}}
	nodes := shops()
	slices.SortFunc(nodes, func(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	w, err := resolve(spec, nodes)
	require.NoError(t, err)
	for _, name := range []string{"camera", "till-2"} {
		assert.Equal(t, time.Hour, w.hosts[name].Autonomy.Duration, name)
	}
}

func TestInvalidSpecs(t *testing.T) {
	for cause, spoil := range map[string]func(*Spec){
		"camera is in both":                 func(s *Spec) { s.CloudNodes.NamePattern = "cam.*" },
		"edgeNodes.namePattern":             func(s *Spec) { s.EdgeNodes.NamePattern = "a)|(b" },
		"pools[0].nodes.selector":           func(s *Spec) { s.Pools[0].Nodes.Selector.MatchLabels["city"] = "no such" },
		"berlin has both cloud and edge":    func(s *Spec) { s.Pools[0].Autonomy, s.Pools[0].Nodes.Names = "", []string{"gateway"} },
		`"1.6.1" is an unsupported version`: func(s *Spec) { s.OpenYurtVersion = "1.6.1" },
		"cannot be none":                    func(s *Spec) { s.OpenYurtVersion = "none" },
		"server-addr cannot be set here":    func(s *Spec) { s.YurtHub.Cloud.Args = map[string]string{"server-addr": "x"} },
		"7 days":                            func(s *Spec) { s.Pools[0].Autonomy = "7 days" },
	} {
		spec := example(t)
		spoil(&spec)
		_, err := resolve(spec, shops())
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), "spec:1")
	}
}

func TestOnlyANodesOwnSettingsChangeItsStamp(t *testing.T) {
	stamp := func(edit func(*Spec)) string {
		spec := example(t)
		edit(&spec)
		w, err := resolve(spec, shops())
		require.NoError(t, err)
		return w.stamp(w.hosts["till-2"])
	}
	before := stamp(func(*Spec) {})
	assert.Equal(t, before, stamp(func(s *Spec) { s.SSH.User, s.Pools, s.CloudNodes = "other", nil, NodeSet{} }))
	assert.NotEqual(t, before, stamp(func(s *Spec) { s.OpenYurtVersion = "1.7.1" }))
	assert.NotEqual(t, before, stamp(func(s *Spec) { s.YurtHub.Edge.Autonomy = "off" }))
	assert.NotEqual(t, before, stamp(func(s *Spec) { s.Pools[0].Nodes.Names = []string{"till-2"} }))
}
