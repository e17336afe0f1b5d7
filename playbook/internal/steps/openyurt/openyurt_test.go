package openyurt

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/heartbeat"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/testdata/golden"
	"github.com/yurtfleet/yurtfleet/templates"
)

func TestHubUnit(t *testing.T) {
	flags := []string{"--node-name=till-1", "--server-addr=https://10.0.0.1:6443,https://10.0.0.2:6443", "--odd=%h $HOME \"a\\b\"\n"}
	unit := hubUnit{Flags: flags, Keeper: "/usr/local/lib/yurtfleet/keeper.sh", BootsOffline: true, Pace: heartbeat.Of(&inventory.Host{})}
	golden.Check(t, node.HubUnit, templates.Render("units/"+node.HubUnit, unit))
}

// upstream's revert deletes exactly this, with the spaces at both ends.
const upstream = " --kubeconfig=/var/lib/openyurt/kubelet.conf --bootstrap-kubeconfig= "

func file(flags string) string { return `KUBELET_KUBEADM_ARGS="` + flags + "\"\n" }

func TestRoutedFlags(t *testing.T) {
	const ours = "apps.openyurt.io/nodepool=new"
	for before, kept := range map[string]string{
		"": "",
		file("--node-ip=10.0.0.1 --node-labels=apps.openyurt.io/nodepool=old --v=2"): "--node-ip=10.0.0.1 --v=2 ",
		file("--node-labels=a=b,openyurt.io/is-edge-worker=true,c="):                 "--node-labels=a=b,c= ",
		file("--v=2" + upstream): "--v=2 ",
	} {
		routed := routedFlags(before, ours)
		assert.Equal(t, file(kept+"--node-labels="+ours+" "+upstream), routed)
		assert.Equal(t, routed, routedFlags(routed, ours))
		assert.True(t, isRouted(routed))
	}
}

func TestUnroutedFlagsAreTheOriginal(t *testing.T) {
	for _, original := range []string{file(""), file("--v=2 --node-labels=a=b"), "# theirs\n" + file("--kubeconfig=/other --node-labels=") + "MORE=1\n"} {
		assert.Equal(t, original, unroutedFlags(routedFlags(original, "apps.openyurt.io/nodepool=edge,openyurt.io/is-edge-worker=true")))
		assert.False(t, isRouted(original))
	}
}

func TestMakePlainTakesOnlyWhatOpenYurtGave(t *testing.T) {
	theirs := corev1.Taint{Key: "theirs", Effect: corev1.TaintEffectNoSchedule}
	object := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Labels: map[string]string{"theirs": "1", "pools": "1"},
			Annotations: map[string]string{
				"theirs": "1", "pools": "1", autonomyAnnotation: "1h", "apps.openyurt.io/binding": "true",
				fromPool: `{"labels": {"pools": "1"}, "annotations": {"pools": "1"}, "taints": [{"key": "pools", "effect": "NoSchedule"}]}`,
			},
		},
		Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "pools", Effect: corev1.TaintEffectNoSchedule}, theirs}},
	}
	removeOpenYurtSettings(object)
	assert.Equal(t, map[string]string{"theirs": "1"}, object.Labels)
	assert.Equal(t, map[string]string{"theirs": "1"}, object.Annotations)
	assert.Equal(t, []corev1.Taint{theirs}, object.Spec.Taints)
}
