package kube

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// IsPlaced reports whether the Deployment has a required node affinity. It is also true if there is no such Deployment.
func (c *Client) IsPlaced(ctx context.Context, w Workload) (bool, error) {
	deployment, err := c.Deployment(ctx, w)
	if deployment == nil {
		return true, err
	}
	affinity := deployment.Spec.Template.Spec.Affinity
	return affinity != nil && affinity.NodeAffinity != nil &&
		affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil, nil
}

// KeepFromEdge gives the Deployment a node affinity that excludes edge nodes. Without OpenYurt, only roleLabel marks an
// edge node. A cloud node has a hub too, so it also turns off WatchListClient in the container that is named after the
// Deployment.
func (c *Client) KeepFromEdge(ctx context.Context, w Workload, roleLabel string) error {
	gate := noWatchList()
	patch := fmt.Appendf(nil, `{"spec": {"template": {"spec": {"containers": [{"name": %q, "env": [{"name": %q, "value": %q}]}],
		"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution":
		{"nodeSelectorTerms": [{"matchExpressions": [{"key": %q, "operator": "NotIn", "values": ["true"]}, {"key": %q, "operator": "DoesNotExist"}]}]}}}}}}}`,
		w.Name, gate.Name, gate.Value, EdgeLabel, roleLabel)
	_, err := c.typed.AppsV1().Deployments(w.Namespace).Patch(ctx, w.Name, types.StrategicMergePatchType, patch,
		metav1.PatchOptions{FieldManager: FieldManager})
	return err
}
