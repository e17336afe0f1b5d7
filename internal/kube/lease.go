package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// TrimLease takes managedFields off a node's Lease, if it has one. The API server adds none again on a plain update.
func (c *Client) TrimLease(ctx context.Context, node string) error {
	const patch = `{"metadata": {"managedFields": [{}]}}` // an empty list would leave them
	_, err := c.typed.CoordinationV1().Leases(corev1.NamespaceNodeLease).Patch(ctx, node, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	return ignoreNotFound(err)
}
