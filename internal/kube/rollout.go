package kube

import (
	"cmp"
	"context"
	"fmt"

	helmrelease "helm.sh/helm/v4/pkg/release"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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
		status, wanted := d.Status, *d.Spec.Replicas
		return d.Spec.Paused || (status.ObservedGeneration >= d.Generation &&
			status.UpdatedReplicas == wanted && status.Replicas == wanted && status.AvailableReplicas == wanted), nil
	})
}

func (c *Client) awaitStatefulSet(ctx context.Context, w Workload) error {
	return pollUntil(ctx, func(ctx context.Context) (bool, error) {
		s, err := c.typed.AppsV1().StatefulSets(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{})
		if err != nil {
			return false, unlessTransient(err)
		}
		toUpdate := *s.Spec.Replicas
		if strategy := s.Spec.UpdateStrategy; strategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
			toUpdate = 0
		} else if strategy.RollingUpdate != nil {
			toUpdate -= *cmp.Or(strategy.RollingUpdate.Partition, new(int32))
		}
		return s.Status.ObservedGeneration >= s.Generation && s.Status.UpdatedReplicas >= toUpdate &&
			s.Status.ReadyReplicas == *s.Spec.Replicas, nil
	})
}

// AwaitRollouts waits for the Deployments and StatefulSets among a release's objects. It skips DaemonSets, whose
// rollout lasts as long as any node is offline.
func (c *Client) AwaitRollouts(ctx context.Context, namespace string, objects []unstructured.Unstructured) (err error) {
	for _, object := range objects {
		w := Workload{Namespace: cmp.Or(object.GetNamespace(), namespace), Name: object.GetName()}
		switch object.GroupVersionKind() {
		case appsv1.SchemeGroupVersion.WithKind("Deployment"):
			err = c.AwaitRollout(ctx, w)
		case appsv1.SchemeGroupVersion.WithKind("StatefulSet"):
			err = c.awaitStatefulSet(ctx, w)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ObjectsOf returns the objects of a release's latest revision.
func (c *Client) ObjectsOf(release Workload) ([]unstructured.Unstructured, error) {
	helm, err := c.helm(release.Namespace)
	if err != nil {
		return nil, err
	}
	latest, err := helm.Releases.Last(release.Name)
	if err != nil {
		return nil, err
	}
	accessor, err := helmrelease.NewAccessor(latest)
	if err != nil {
		return nil, err
	}
	return ParseObjects(accessor.Manifest())
}

// unlessTransient returns nil for a transient error, so that a wait survives an API server's restart.
func unlessTransient(err error) error {
	if IsTransient(err) {
		return nil
	}
	return err
}
