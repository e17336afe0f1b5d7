package operator

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic/dynamicinformer"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/yurtfleet/yurtfleet/internal/kube"
)

// watches are the caches that a round reads.
type watches struct {
	namespace                     string
	resources, nodeCache, secrets cache.Store
}

// watch starts the informers and waits for their caches. It calls changed on every change that may need a round.
func (o *operator) watch(ctx context.Context, changed func()) error {
	resources := dynamicinformer.NewFilteredDynamicInformer(o.dynamic, kube.YurtClusters(), "", 0, nil, nil).Informer()
	nodes := coreinformers.NewNodeInformer(o.typed, 0, nil)
	secrets := coreinformers.NewSecretInformer(o.typed, o.Namespace, 0, nil)
	o.watches = watches{
		namespace: o.Namespace, resources: resources.GetStore(), nodeCache: nodes.GetStore(), secrets: secrets.GetStore(),
	}
	for _, informer := range []cache.SharedIndexInformer{resources, nodes, secrets} {
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { changed() },
			DeleteFunc: func(any) { changed() },
			UpdateFunc: func(old, now any) {
				if isRelevantUpdate(old, now) {
					changed()
				}
			},
		})
		if err != nil {
			return err
		}
		go informer.RunWithContext(ctx)
	}
	if !cache.WaitForCacheSync(ctx.Done(), resources.HasSynced, nodes.HasSynced, secrets.HasSynced) {
		return context.Cause(ctx)
	}
	return nil
}

// isRelevantUpdate reports whether an update may need a round. A Node's heartbeats and the resource's status do not.
func isRelevantUpdate(old, now any) bool {
	switch now := now.(type) {
	case *corev1.Node:
		old, _ := old.(*corev1.Node)
		return !maps.Equal(old.Labels, now.Labels) || old.Annotations[stampAnnotation] != now.Annotations[stampAnnotation] ||
			kube.IsReady(old) != kube.IsReady(now) || kube.InternalIP(old) != kube.InternalIP(now) ||
			isJoining(old) != isJoining(now)
	case *unstructured.Unstructured:
		old, _ := old.(*unstructured.Unstructured)
		return old.GetUID() != now.GetUID() || old.GetGeneration() != now.GetGeneration() ||
			!slices.Equal(old.GetFinalizers(), now.GetFinalizers())
	}
	return true
}

// resource returns the cached YurtCluster, or nil if there is none.
func (w watches) resource() (*YurtCluster, error) {
	item, _, _ := w.resources.GetByKey(resourceName)
	object, found := item.(*unstructured.Unstructured)
	if !found {
		return nil, nil
	}
	resource := new(YurtCluster)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, resource); err != nil {
		return nil, fmt.Errorf("read the YurtCluster: %w", err)
	}
	return resource, nil
}

// isCurrent reports whether the cached YurtCluster is this one, with the same spec. A deletion raises the generation too.
func (w watches) isCurrent(resource *YurtCluster) bool {
	item, _, _ := w.resources.GetByKey(resourceName)
	now, found := item.(*unstructured.Unstructured)
	return found && now.GetUID() == resource.UID && now.GetGeneration() == resource.Generation
}

func (w watches) node(name string) *corev1.Node {
	item, _, _ := w.nodeCache.GetByKey(name)
	node, _ := item.(*corev1.Node)
	return node
}

func (w watches) nodes() (nodes []*corev1.Node) {
	for _, item := range w.nodeCache.List() {
		nodes = append(nodes, item.(*corev1.Node))
	}
	slices.SortFunc(nodes, func(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes
}

// secret returns the validated SSH Secret. With an error it returns an empty one, not nil.
func (w watches) secret(name string) (*corev1.Secret, error) {
	item, _, _ := w.secrets.GetByKey(w.namespace + "/" + name)
	secret, found := item.(*corev1.Secret)
	err := errors.New("there is none")
	if found {
		err = checkSecret(secret)
	}
	if err != nil {
		return new(corev1.Secret), fmt.Errorf("the Secret %s/%s: %w", w.namespace, name, err)
	}
	return secret, nil
}

// awaitCached waits until the store has the written version of the object or a later one, or the object is gone.
func awaitCached(ctx context.Context, store cache.Store, written metav1.Object) error {
	const interval, timeout = 20 * time.Millisecond, time.Minute
	return wait.PollUntilContextTimeout(ctx, interval, timeout, true, func(context.Context) (bool, error) {
		item, found, _ := store.GetByKey(written.GetName())
		if !found {
			return true, nil
		}
		order, err := resourceversion.CompareResourceVersion(item.(metav1.Object).GetResourceVersion(),
			written.GetResourceVersion())
		return order >= 0, err
	})
}
