package kube

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// heldAnnotation marks a DaemonSet whose pods we replace, node by node.
const heldAnnotation = "yurtfleet.io/held"

// A Daemon is what an upgrade needs to know of a DaemonSet. It is zero if there is none.
type Daemon struct {
	Image string
	// Held is true between Hold and Release.
	Held bool
	// Outdated names the nodes whose pod has another image or lacks a variable, if Kubernetes will not replace it.
	Outdated []string
}

// Daemon looks at a DaemonSet of one container.
func (c *Client) Daemon(ctx context.Context, w Workload) (Daemon, error) {
	return c.daemon(ctx, w, metav1.ListOptions{})
}

// IsOutdatedOn reports whether the node would be among the Daemon's Outdated. It lists no other's pods.
func (c *Client) IsOutdatedOn(ctx context.Context, w Workload, node string) (bool, error) {
	daemon, err := c.daemon(ctx, w, metav1.ListOptions{FieldSelector: onNode(node).String()})
	return len(daemon.Outdated) > 0, err
}

func (c *Client) daemon(ctx context.Context, w Workload, which metav1.ListOptions) (Daemon, error) {
	daemonSet, err := c.typed.AppsV1().DaemonSets(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{})
	if err != nil {
		return Daemon{}, ignoreNotFound(err)
	}
	daemon := Daemon{Image: daemonSet.Spec.Template.Spec.Containers[0].Image, Held: daemonSet.Annotations[heldAnnotation] != ""}
	if daemonSet.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType {
		return daemon, nil
	}
	pods, err := c.daemonPods(ctx, w, which)
	for _, pod := range pods {
		if lagsBehind(pod.Spec.Containers[0], daemonSet.Spec.Template.Spec.Containers[0]) && pod.Spec.NodeName != "" {
			daemon.Outdated = append(daemon.Outdated, pod.Spec.NodeName)
		}
	}
	return daemon, err
}

// lagsBehind allows for the variables that a webhook may have added to a pod, or changed.
func lagsBehind(running, template corev1.Container) bool {
	return running.Image != template.Image || slices.ContainsFunc(template.Env, func(wanted corev1.EnvVar) bool {
		return !slices.ContainsFunc(running.Env, func(found corev1.EnvVar) bool { return found.Name == wanted.Name })
	})
}

// Hold gives the container of the DaemonSet's name a new image, and replaces no pod.
// A rolling update would reach nodes that lack the image, and stop at the first that is offline.
func (c *Client) Hold(ctx context.Context, w Workload, image string) error {
	return c.patchDaemon(ctx, w, fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "for an upgrade"}},
		"spec": {"updateStrategy": {"type": %q}, "template": {"spec": {"containers": [{"name": %q, "image": %q}]}}}}`,
		heldAnnotation, appsv1.OnDeleteDaemonSetStrategyType, w.Name, image))
}

// Release ends a Hold.
func (c *Client) Release(ctx context.Context, w Workload) error {
	return c.patchDaemon(ctx, w, fmt.Appendf(nil, `{"metadata": {"annotations": {%q: null}}, "spec": {"updateStrategy": {"type": %q}}}`,
		heldAnnotation, appsv1.RollingUpdateDaemonSetStrategyType))
}

// patchDaemon returns once the controller has seen the patch, so that any pod that it makes is a new one.
func (c *Client) patchDaemon(ctx context.Context, w Workload, patch []byte) error {
	daemonSets := c.typed.AppsV1().DaemonSets(w.Namespace)
	patched, err := daemonSets.Patch(ctx, w.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{FieldManager: FieldManager})
	if err != nil {
		return err
	}
	return pollUntil(ctx, func(ctx context.Context) (bool, error) {
		now, err := daemonSets.Get(ctx, w.Name, metav1.GetOptions{})
		return err == nil && now.Status.ObservedGeneration >= patched.Generation, unlessTransient(err)
	})
}
