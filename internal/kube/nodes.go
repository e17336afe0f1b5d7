package kube

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/util/retry"
)

// ControlPlaneLabel marks masters' Nodes, and is the key of their taint.
const ControlPlaneLabel = "node-role.kubernetes.io/control-plane"

// Nodes is a live view of the cluster's Nodes. A write through it returns once the view shows the write.
type Nodes struct {
	*nodeView
	client *Client
}

// Update applies edit to the Node's latest version.
func (n *Nodes) Update(ctx context.Context, name string, edit func(*corev1.Node)) error {
	return n.write(ctx, name, edit, n.client.typed.CoreV1().Nodes().Update)
}

// DropConditions removes the Node's conditions of the given types.
func (n *Nodes) DropConditions(ctx context.Context, name string, types ...corev1.NodeConditionType) error {
	return n.write(ctx, name, func(node *corev1.Node) {
		node.Status.Conditions = slices.DeleteFunc(node.Status.Conditions,
			func(c corev1.NodeCondition) bool { return slices.Contains(types, c.Type) })
	}, n.client.typed.CoreV1().Nodes().UpdateStatus)
}

func (n *Nodes) write(
	ctx context.Context, name string, edit func(*corev1.Node),
	update func(context.Context, *corev1.Node, metav1.UpdateOptions) (*corev1.Node, error),
) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := n.client.typed.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		edit(node)
		if node, err = update(ctx, node, metav1.UpdateOptions{FieldManager: FieldManager}); err != nil {
			return err
		}
		return n.awaitWrite(ctx, node)
	})
}

// Label sets labels, and removes those that are nil, in one write.
func (n *Nodes) Label(ctx context.Context, name string, labels map[string]*string) error {
	patch, err := json.Marshal(map[string]map[string]map[string]*string{"metadata": {"labels": labels}})
	if err != nil {
		return err
	}
	node, err := n.client.typed.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, patch,
		metav1.PatchOptions{FieldManager: FieldManager})
	if err != nil {
		return err
	}
	return n.awaitWrite(ctx, node)
}

// Delete removes the Node, if there is one, and its pods, which Kubernetes would list as running for another minute.
func (n *Nodes) Delete(ctx context.Context, name string) error {
	known := n.Get(name)
	err := ignoreNotFound(n.client.typed.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}))
	if err != nil || known == nil {
		return err
	}
	if err := n.Await(ctx, name, func(node *corev1.Node) bool { return node == nil || node.UID != known.UID }); err != nil {
		return err
	}
	return n.client.forceDeletePodsOn(ctx, name)
}

func (n *Nodes) awaitWrite(ctx context.Context, written *corev1.Node) error {
	return n.Await(ctx, written.Name, func(node *corev1.Node) bool {
		if node == nil {
			return true
		}
		order, err := resourceversion.CompareResourceVersion(node.ResourceVersion, written.ResourceVersion)
		return err != nil || order >= 0
	})
}

// Exists is a condition for Await.
func Exists(node *corev1.Node) bool { return node != nil }

// IsReady reports whether the Node is Ready. It is false for nil.
func IsReady(node *corev1.Node) bool {
	return Condition(node, corev1.NodeReady).Status == corev1.ConditionTrue
}

// NodeMessage is the message of the Ready condition.
func NodeMessage(node *corev1.Node) string {
	if node == nil {
		return "the cluster has no such Node"
	}
	return Condition(node, corev1.NodeReady).Message
}

// Condition returns the Node's condition of that type. It is zero if there is none, or the Node is nil.
func Condition(node *corev1.Node, of corev1.NodeConditionType) corev1.NodeCondition {
	if node != nil {
		for _, condition := range node.Status.Conditions {
			if condition.Type == of {
				return condition
			}
		}
	}
	return corev1.NodeCondition{}
}

// IsMaster reports whether the Node runs a control plane.
func IsMaster(node *corev1.Node) bool {
	_, labelled := node.Labels[ControlPlaneLabel]
	return labelled
}

// InternalIP returns the Node's internal address, or "" until the kubelet has reported one.
func InternalIP(node *corev1.Node) string {
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			return address.Address
		}
	}
	return ""
}
