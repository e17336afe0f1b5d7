package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

// OpenYurt's labels on Nodes.
const (
	PoolLabel = "apps.openyurt.io/nodepool"
	EdgeLabel = "openyurt.io/is-edge-worker"
	// DesiredPoolLabel is an older way to name a pool, which yurt-manager still follows.
	DesiredPoolLabel = "apps.openyurt.io/desired-nodepool"
)

// A PoolType is a NodePool's spec.type, which cannot change.
type PoolType string

// The types of NodePool.
const (
	EdgePool  PoolType = "Edge"
	CloudPool PoolType = "Cloud"
)

func (c *Client) nodePools() dynamic.ResourceInterface {
	return c.dynamic.Resource(schema.GroupVersionResource{Group: "apps.openyurt.io", Version: "v1beta2", Resource: "nodepools"})
}

// Pools returns the cluster's NodePools by name; none before OpenYurt is installed.
func (c *Client) Pools(ctx context.Context) (map[string]PoolType, error) {
	return c.listPools(ctx, metav1.ListOptions{})
}

// Pool returns the type of one NodePool, or "" if there is none. It lists by name, as the operator's role allows no get.
func (c *Client) Pool(ctx context.Context, name string) (PoolType, error) {
	pools, err := c.listPools(ctx, metav1.SingleObject(metav1.ObjectMeta{Name: name}))
	return pools[name], err
}

func (c *Client) listPools(ctx context.Context, which metav1.ListOptions) (map[string]PoolType, error) {
	list, err := c.nodePools().List(ctx, which)
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	pools := map[string]PoolType{}
	for _, pool := range list.Items {
		poolType, _, _ := unstructured.NestedString(pool.Object, "spec", "type")
		pools[pool.GetName()] = PoolType(poolType)
	}
	return pools, nil
}

// CreatePool makes a NodePool.
func (c *Client) CreatePool(ctx context.Context, name string, poolType PoolType) error {
	var pool unstructured.Unstructured
	pool.SetAPIVersion("apps.openyurt.io/v1beta2")
	pool.SetKind("NodePool")
	pool.SetName(name)
	// yurthub finds its pool by this label, which OpenYurt 1.7.0 itself never sets.
	pool.SetLabels(map[string]string{"openyurt.io/pool-name": name})
	if err := unstructured.SetNestedField(pool.Object, string(poolType), "spec", "type"); err != nil {
		return err
	}
	_, err := c.nodePools().Create(ctx, &pool, metav1.CreateOptions{FieldManager: FieldManager})
	return ignoreExists(err)
}

// DeletePool removes a NodePool, which yurt-manager refuses while it has nodes.
func (c *Client) DeletePool(ctx context.Context, name string) error {
	return ignoreNotFound(c.nodePools().Delete(ctx, name, metav1.DeleteOptions{}))
}

// IsConverted reports whether the Node, which may be nil, has a label that makes it an OpenYurt node.
func IsConverted(node *corev1.Node) bool {
	return node != nil && (node.Labels[PoolLabel] != "" || node.Labels[EdgeLabel] == "true")
}

// YurtClusters is the custom resource that yurtfleet's operator reconciles.
func YurtClusters() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "yurtfleet.io", Version: "v1alpha1", Resource: "yurtclusters"}
}

// HasYurtCluster reports whether the cluster has a YurtCluster.
func (c *Client) HasYurtCluster(ctx context.Context) (bool, error) {
	list, err := c.metadata.Resource(YurtClusters()).List(ctx, metav1.ListOptions{})
	return err == nil && len(list.Items) > 0, ignoreNotFound(err)
}
