package kube

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

// PodsOn lists a node's pods.
func (c *Client) PodsOn(ctx context.Context, node string) ([]corev1.Pod, error) {
	list, err := c.typed.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: onNode(node).String()})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// forceDeletePodsOn deletes the pods of a node that is gone, without waiting for its kubelet.
func (c *Client) forceDeletePodsOn(ctx context.Context, node string) error {
	pods, err := c.PodsOn(ctx, node)
	if err != nil {
		return err
	}
	for _, pod := range pods {
		options := metav1.NewDeleteOptions(0)
		// Not a new pod of the same name on another node.
		options.Preconditions = metav1.NewUIDPreconditions(string(pod.UID))
		err := c.typed.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *options)
		if ignoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			return err
		}
	}
	return nil
}

// IsHostDaemon reports whether the pod belongs to a DaemonSet and uses the host's network, like kube-proxy or a CNI.
func IsHostDaemon(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.Kind == "DaemonSet" && pod.Spec.HostNetwork
}

// AwaitReplaced waits until the pods that were ready are ready again, and no longer list the stopped containers.
func (c *Client) AwaitReplaced(ctx context.Context, node string, pods []corev1.Pod, stopped []string) error {
	return wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		now, err := c.PodsOn(ctx, node)
		if IsTransient(err) {
			return false, nil
		}
		return !slices.ContainsFunc(now, func(pod corev1.Pod) bool {
			wasReady := slices.ContainsFunc(pods, func(old corev1.Pod) bool { return old.UID == pod.UID && podIsReady(&old) })
			return wasReady && pod.DeletionTimestamp == nil && (!podIsReady(&pod) || hasContainer(&pod, stopped))
		}), err
	})
}

func hasContainer(pod *corev1.Pod, ids []string) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
		_, id, _ := strings.Cut(status.ContainerID, "://")
		return slices.Contains(ids, id)
	})
}

// RestoreTolerations resets the tolerations that autonomy lengthened on a node's pods. yurt-manager does so only while
// the node is still an edge node, and never removes its annotations.
func (c *Client) RestoreTolerations(ctx context.Context, node string) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		pods, err := c.PodsOn(ctx, node)
		for _, pod := range pods {
			if err == nil && restoreTolerations(&pod) {
				_, err = c.typed.CoreV1().Pods(pod.Namespace).Update(ctx, &pod, metav1.UpdateOptions{FieldManager: FieldManager})
				err = ignoreNotFound(err)
			}
		}
		return err
	})
}

func restoreTolerations(pod *corev1.Pod) (changed bool) {
	for taint, annotation := range map[string]string{
		corev1.TaintNodeNotReady:    "apps.openyurt.io/original-not-ready-toleration-duration",
		corev1.TaintNodeUnreachable: "apps.openyurt.io/original-unreachable-toleration-duration",
	} {
		seconds, err := strconv.ParseInt(pod.Annotations[annotation], 10, 64)
		if err != nil {
			continue
		}
		for i, toleration := range pod.Spec.Tolerations {
			if toleration.Key == taint && toleration.Effect == corev1.TaintEffectNoExecute {
				pod.Spec.Tolerations[i].TolerationSeconds = &seconds
			}
		}
		delete(pod.Annotations, annotation)
		changed = true
	}
	return changed
}
