package kube

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Deployment returns the named Deployment, or nil if there is none.
func (c *Client) Deployment(ctx context.Context, w Workload) (*appsv1.Deployment, error) {
	deployment, err := c.typed.AppsV1().Deployments(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{})
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	return deployment, nil
}

// Scale sets a Deployment's replicas.
func (c *Client) Scale(ctx context.Context, w Workload, replicas int) error {
	_, err := c.typed.AppsV1().Deployments(w.Namespace).Patch(ctx, w.Name, types.MergePatchType,
		fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas), metav1.PatchOptions{FieldManager: FieldManager})
	return err
}

// MarkUnavailable corrects a Deployment's status that is known to be stale, ahead of its controller.
func (c *Client) MarkUnavailable(ctx context.Context, w Workload) error {
	_, err := c.typed.AppsV1().Deployments(w.Namespace).Patch(ctx, w.Name, types.MergePatchType,
		[]byte(`{"status": {"readyReplicas": 0, "availableReplicas": 0}}`), metav1.PatchOptions{FieldManager: FieldManager}, "status")
	return ignoreNotFound(err)
}

// AwaitRollout waits until all of a Deployment's pods are up to date and available, or it is paused.
func (c *Client) AwaitRollout(ctx context.Context, w Workload) error {
	return pollUntil(ctx, func(ctx context.Context) (bool, error) {
		d, err := c.typed.AppsV1().Deployments(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{})
		if err != nil {
			return false, unlessTransient(err)
		}
		return replicasOfDeployment(d).rolledOut, nil
	})
}

// unlessTransient returns nil for a transient error, so that a wait survives an API server's restart.
func unlessTransient(err error) error {
	if IsTransient(err) {
		return nil
	}
	return err
}
