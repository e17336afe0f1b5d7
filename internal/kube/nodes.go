package kube

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
)

// ControlPlaneLabel marks masters' Nodes, and is the key of their taint.
const ControlPlaneLabel = "node-role.kubernetes.io/control-plane"

// Nodes is a live view of the cluster's Nodes: one watch serves every host's
// checks and waits. A write through it returns once the view shows the write.
type Nodes struct {
	client *Client
	store  cache.Store

	mutex   sync.Mutex
	changed chan struct{} // closed and replaced at every change
}

// WatchNodes sets c.Nodes, and returns a function that ends the watch.
func (c *Client) WatchNodes(ctx context.Context) (stop func(), err error) {
	informer := coreinformers.NewNodeInformer(c.typed, 0, nil)
	nodes := &Nodes{client: c, store: informer.GetStore(), changed: make(chan struct{})}
	registration, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { nodes.announce() },
		UpdateFunc: func(_, _ any) { nodes.announce() },
		DeleteFunc: func(any) { nodes.announce() },
	})
	if err != nil {
		return nil, err
	}
	// A rollback still needs the view after the run's context has ended.
	watching, stop := context.WithCancel(context.WithoutCancel(ctx))
	go informer.RunWithContext(watching)
	if !cache.WaitForCacheSync(ctx.Done(), registration.HasSynced) {
		stop()
		return nil, ctx.Err()
	}
	c.Nodes = nodes
	return stop, nil
}

func (n *Nodes) announce() {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	close(n.changed)
	n.changed = make(chan struct{})
}

func (n *Nodes) nextChange() <-chan struct{} {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	return n.changed
}

// Get returns nil if there is no such Node. The caller must not modify the result.
func (n *Nodes) Get(name string) *corev1.Node {
	item, _, _ := n.store.GetByKey(name)
	node, _ := item.(*corev1.Node)
	return node
}

// List returns the Nodes in name order.
func (n *Nodes) List() []*corev1.Node {
	var nodes []*corev1.Node
	for _, item := range n.store.List() {
		nodes = append(nodes, item.(*corev1.Node))
	}
	slices.SortFunc(nodes, func(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes
}

// Await returns once done holds for the named Node, which is nil while there is none.
func (n *Nodes) Await(ctx context.Context, name string, done func(*corev1.Node) bool) error {
	for {
		changed := n.nextChange()
		if done(n.Get(name)) {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Update applies edit to the Node's latest version.
func (n *Nodes) Update(ctx context.Context, name string, edit func(*corev1.Node)) error {
	api := n.client.typed.CoreV1().Nodes()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := api.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		edit(node)
		if node, err = api.Update(ctx, node, metav1.UpdateOptions{FieldManager: FieldManager}); err != nil {
			return err
		}
		return n.awaitWrite(ctx, node)
	})
}

// LabelAsNode sets labels, and removes those that are nil, in one write made
// under the node's own identity.
func (n *Nodes) LabelAsNode(ctx context.Context, name string, labels map[string]*string) error {
	config := rest.CopyConfig(n.client.config)
	config.Impersonate = rest.ImpersonationConfig{UserName: "system:node:" + name, Groups: []string{"system:nodes"}}
	asNode, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	patch, err := json.Marshal(map[string]map[string]map[string]*string{"metadata": {"labels": labels}})
	if err != nil {
		return err
	}
	node, err := asNode.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: FieldManager})
	if err != nil {
		return err
	}
	return n.awaitWrite(ctx, node)
}

// Delete removes the Node, if there is one.
func (n *Nodes) Delete(ctx context.Context, name string) error {
	known := n.Get(name)
	if err := ignoreNotFound(n.client.typed.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{})); err != nil || known == nil {
		return err
	}
	return n.Await(ctx, name, func(node *corev1.Node) bool { return node == nil || node.UID != known.UID })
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

// IsReady is false for nil.
func IsReady(node *corev1.Node) bool { return readyCondition(node).Status == corev1.ConditionTrue }

// NodeMessage is the message of the Ready condition.
func NodeMessage(node *corev1.Node) string {
	if node == nil {
		return "the cluster has no such Node"
	}
	return readyCondition(node).Message
}

func readyCondition(node *corev1.Node) corev1.NodeCondition {
	if node != nil {
		for _, condition := range node.Status.Conditions {
			if condition.Type == corev1.NodeReady {
				return condition
			}
		}
	}
	return corev1.NodeCondition{}
}

// IsMaster tells whether the Node runs a control plane.
func IsMaster(node *corev1.Node) bool {
	_, labelled := node.Labels[ControlPlaneLabel]
	return labelled
}

// InternalIP is empty until the kubelet has reported one.
func InternalIP(node *corev1.Node) string {
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			return address.Address
		}
	}
	return ""
}
