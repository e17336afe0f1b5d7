package kube

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
)

// KubeletStarts lists the "Starting" Events of a node's kubelet. Nothing else shows that a restarted kubelet reaches
// the API: a hub renews the Lease by itself, and the Node's status is written only if it has changed.
func (c *Client) KubeletStarts(ctx context.Context, node string) (starts []types.UID, err error) {
	list, err := c.typed.CoreV1().Events(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{
		FieldSelector: fields.Set{
			"involvedObject.kind": "Node", "involvedObject.name": node, "source": "kubelet", "reason": "Starting",
		}.String(),
	})
	if err != nil {
		return nil, err
	}
	for _, event := range list.Items {
		starts = append(starts, event.UID)
	}
	return starts, nil
}

// AwaitKubeletStart waits for a "Starting" Event that is not among the known ones.
func (c *Client) AwaitKubeletStart(ctx context.Context, node string, known []types.UID) error {
	return pollUntil(ctx, func(ctx context.Context) (bool, error) {
		starts, err := c.KubeletStarts(ctx, node)
		if IsTransient(err) {
			return false, nil
		}
		return slices.ContainsFunc(starts, func(start types.UID) bool { return !slices.Contains(known, start) }), err
	})
}
