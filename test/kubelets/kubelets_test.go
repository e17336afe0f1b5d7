package kubelets

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"
)

// The API here is client-go's fake, and the test plays the node controller.
func TestAKubeletGoesSilentAndComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, api, pools := t.Context(), fake.NewSimpleClientset(), dynamicfake.NewSimpleDynamicClient(runtime.NewScheme())
		fleet, err := start(ctx, api, pools)
		require.NoError(t, err)
		require.NoError(t, fleet.Register(ctx, EdgeNode("till", "shop", "192.168.1.2", "v1.34.3")))
		assert.Len(t, pools.Actions(), 1)
		pods, nodes := api.CoreV1().Pods("default"), api.CoreV1().Nodes()
		_, err = pods.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: corev1.PodSpec{NodeName: "till"}}, metav1.CreateOptions{})
		require.NoError(t, err)
		look := func(after time.Duration) (node *corev1.Node, pod *corev1.Pod, leaseAge time.Duration) {
			time.Sleep(after)
			node, err := nodes.Get(ctx, "till", metav1.GetOptions{})
			require.NoError(t, err)
			pod, err = pods.Get(ctx, "web", metav1.GetOptions{})
			require.NoError(t, err)
			lease, err := api.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, "till", metav1.GetOptions{})
			require.NoError(t, err)
			return node, pod, time.Since(lease.Spec.RenewTime.Time)
		}
		assertHealthy := func(after time.Duration) {
			node, pod, leaseAge := look(after)
			assert.True(t, isReady(node))
			assert.Len(t, pod.Status.Conditions, 4)
			assert.Equal(t, "198.18.0.1", pod.Status.PodIP)
			assert.Less(t, leaseAge, 11*time.Second)
		}
		assertHealthy(time.Minute)

		fleet.Cut("till")
		node, pod, _ := look(time.Second)
		node.Status.Conditions, pod.Status.Conditions = nil, nil
		_, err = nodes.UpdateStatus(ctx, node, metav1.UpdateOptions{})
		require.NoError(t, err)
		_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		require.NoError(t, err)
		node, pod, leaseAge := look(time.Minute)
		assert.False(t, isReady(node))
		assert.Empty(t, pod.Status.Conditions)
		assert.Greater(t, leaseAge, time.Minute)

		fleet.Heal("till")
		assertHealthy(time.Second)
	})
}
