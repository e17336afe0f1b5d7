package plays

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
)

func TestADescribedClusterReadsBack(t *testing.T) {
	type text = map[string]string
	node := func(name, ip string, labels, annotations text) *corev1.Node {
		return &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, Annotations: annotations},
			Status:     corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: ip}}},
		}
	}
	written, err := describe(cluster.Spec{Kubernetes: "1.34.3", OpenYurt: "x\nhosts: {}"}, []*corev1.Node{
		node("007", "10.0.0.2", nil, nil),
		node("m", "10.0.0.1", text{kube.ControlPlaneLabel: "", kube.EdgeLabel: "false"}, nil),
		node("till", "10.0.0.3", text{kube.EdgeLabel: "true", kube.PoolLabel: "no", "ours": "true", "theirs": "1", cluster.MeteredLabel: "true"},
			text{"yurtfleet.io/owned": `{"labels": ["ours", "yurtfleet.io/metered"]}`}),
		// Every shop has one.
		node("twin", "10.0.0.3", text{kube.EdgeLabel: "true", kube.PoolLabel: "edge"}, text{"node.beta.openyurt.io/autonomy": "true"}),
	}, "/a #b")
	require.NoError(t, err)

	inv, err := inventory.Parse(strings.NewReader(written), "written", "/")
	require.NoError(t, err, written)
	assert.Equal(t, "/a #b", inv.Cluster.Kubeconfig)
	assert.Empty(t, inv.Cluster.OpenYurt)
	var hosts []string
	for _, h := range inv.Hosts {
		hosts = append(hosts, strings.Join([]string{h.Name, h.Address, string(h.Role), h.Pool}, " "))
	}
	assert.Equal(t, []string{"m 10.0.0.1 master ", "007 10.0.0.2 cloud cloud", "till 10.0.0.3 edge no", "twin twin edge edge"}, hosts)
	assert.Equal(t, text{"ours": "true"}, inv.Hosts[2].Labels)
	assert.Equal(t, []bool{true, false}, []bool{inv.Hosts[2].Metered, inv.Hosts[3].Metered})
	assert.Equal(t, []bool{false, true}, []bool{inv.Hosts[2].Autonomy.Enabled, inv.Hosts[3].Autonomy.Enabled})
}
