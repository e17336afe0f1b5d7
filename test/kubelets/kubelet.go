package kubelets

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

// The first two are the kubelet's defaults.
const (
	leaseSeconds = 40
	renewEvery   = 10 * time.Second
	retryAfter   = time.Second
)

type kubelet struct {
	*Fleet
	name   string
	silent atomic.Bool
	woken  chan struct{}
	// lease is as last written, and nil if it has to be read first.
	lease *coordinationv1.Lease
	// podIPs keeps each pod's address, as the cache may show a pod that has started as one that has not.
	podIPs map[types.UID]string
}

func (k *kubelet) wake() {
	select {
	case k.woken <- struct{}{}:
	default:
	}
}

func (k *kubelet) run(ctx context.Context) {
	var due time.Time
	for {
		pause := renewEvery
		if !k.silent.Load() {
			var err error
			if !time.Now().Before(due) {
				if err = k.renew(ctx); err == nil {
					due = time.Now().Add(wait.Jitter(renewEvery, 0.04))
				}
			}
			if pause = time.Until(due); errors.Join(err, k.report(ctx)) != nil {
				pause = retryAfter
			}
		}
		select {
		case <-time.After(pause):
		case <-k.woken:
		case <-ctx.Done():
			return
		}
	}
}

func (k *kubelet) renew(ctx context.Context) (err error) {
	leases, lease := k.client.CoordinationV1().Leases(corev1.NamespaceNodeLease), k.lease
	k.lease = nil
	if lease == nil {
		lease, err = leases.Get(ctx, k.name, metav1.GetOptions{})
	}
	spec := coordinationv1.LeaseSpec{HolderIdentity: &k.name, LeaseDurationSeconds: new(int32(leaseSeconds)), RenewTime: new(metav1.NowMicro())}
	switch {
	case apierrors.IsNotFound(err):
		lease, err = leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: k.name}, Spec: spec}, metav1.CreateOptions{})
	case err == nil:
		lease.Spec = spec
		lease, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	if err == nil {
		k.lease = lease
	}
	return err
}

// report corrects what the cluster believes of the Node and its pods.
func (k *kubelet) report(ctx context.Context) error {
	node, err := k.nodes.Get(k.name)
	if err != nil {
		return err
	}
	if !isReady(node) {
		node = node.DeepCopy()
		markReady(node)
		if _, err := k.client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	pods, err := k.pods.ByIndex(byNode, k.name)
	for _, pod := range pods {
		err = errors.Join(err, k.reportPod(ctx, node, pod.(*corev1.Pod)))
	}
	return err
}

func (k *kubelet) reportPod(ctx context.Context, node *corev1.Node, pod *corev1.Pod) error {
	pods := k.client.CoreV1().Pods(pod.Namespace)
	if pod.DeletionTimestamp != nil {
		delete(k.podIPs, pod.UID)
		return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
	}
	if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	}) {
		return nil
	}
	pod, now := pod.DeepCopy(), metav1.Now()
	status := &pod.Status
	if status.Phase != corev1.PodRunning {
		k.startPod(node, pod)
	}
	status.Conditions = nil
	for _, kind := range []corev1.PodConditionType{corev1.PodInitialized, corev1.PodReady, corev1.ContainersReady, corev1.PodScheduled} {
		status.Conditions = append(status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	_, err := pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

func (k *kubelet) startPod(node *corev1.Node, pod *corev1.Pod) {
	status, now := &pod.Status, metav1.Now()
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			status.HostIP = address.Address
		}
	}
	status.Phase, status.StartTime, status.PodIP = corev1.PodRunning, &now, status.HostIP
	if !pod.Spec.HostNetwork {
		if k.podIPs[pod.UID] == "" {
			k.podIPs[pod.UID] = k.nextPodIP()
		}
		status.PodIP = k.podIPs[pod.UID]
	}
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: true, Started: new(true),
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
		})
	}
}
