// Package kubelets simulates many kubelets against a real API server. Each keeps its Node Ready, renews its Lease and
// reports the pods that are bound to it as ready. No container runs. They share one login and two watches, so the API
// server has a fleet's objects and heartbeats, and not its connections and watches.
package kubelets

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

const (
	// UserAgent tells the simulated kubelets' requests from others.
	UserAgent = "simulated-kubelet"

	byNode = "node"
	atOnce = 16
)

// A Fleet is a set of simulated kubelets.
type Fleet struct {
	lifetime context.Context
	client   kubernetes.Interface
	dynamic  dynamic.Interface
	nodes    corelisters.NodeLister
	pods     cache.Indexer

	kubelets sync.Map // by node name
	podCount atomic.Uint32
}

// Start returns an empty fleet, which runs until ctx ends. The config must be an administrator's.
func Start(ctx context.Context, config *rest.Config) (*Fleet, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.UserAgent = -1, UserAgent
	typed, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	untyped, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return start(ctx, typed, untyped)
}

func start(ctx context.Context, typed kubernetes.Interface, untyped dynamic.Interface) (*Fleet, error) {
	if _, err := typed.CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: 1}); err != nil { // a watch would hide the error
		return nil, fmt.Errorf("reach the API: %w", err)
	}
	factory := informers.NewSharedInformerFactory(typed, 0)
	pods := factory.Core().V1().Pods().Informer()
	f := &Fleet{lifetime: ctx, client: typed, dynamic: untyped, nodes: factory.Core().V1().Nodes().Lister(), pods: pods.GetIndexer()}
	err := pods.AddIndexers(cache.Indexers{byNode: func(pod any) ([]string, error) { return []string{pod.(*corev1.Pod).Spec.NodeName}, nil }})
	if err != nil {
		return nil, err
	}
	wake := func(pod any) {
		if k := f.kubelet(pod.(*corev1.Pod).Spec.NodeName); k != nil {
			k.wake()
		}
	}
	if _, err := pods.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: wake, UpdateFunc: func(_, pod any) { wake(pod) }}); err != nil {
		return nil, err
	}
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	return f, ctx.Err()
}

// Register creates the Nodes, and an edge pool for each that names a missing one, and starts their kubelets.
// A Node that exists is taken over as it is.
func (f *Fleet) Register(ctx context.Context, nodes ...*corev1.Node) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	pools := map[string]func() error{"": func() error { return nil }}
	for _, node := range nodes {
		name := node.Labels[poolLabel]
		if pools[name] == nil {
			pools[name] = sync.OnceValue(func() error { return f.createPool(ctx, name) })
		}
		createPool := pools[name]
		group.Go(func() error {
			if err := createPool(); err != nil {
				return fmt.Errorf("create the pool %s: %w", name, err)
			}
			if err := f.register(ctx, node); err != nil {
				return fmt.Errorf("register %s: %w", node.Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (f *Fleet) createPool(ctx context.Context, name string) error {
	resource := schema.GroupVersionResource{Group: "apps.openyurt.io", Version: "v1beta2", Resource: "nodepools"}
	var pool unstructured.Unstructured
	pool.SetGroupVersionKind(resource.GroupVersion().WithKind("NodePool"))
	pool.SetName(name)
	pool.SetLabels(map[string]string{"openyurt.io/pool-name": name})
	if err := unstructured.SetNestedField(pool.Object, "Edge", "spec", "type"); err != nil {
		return err
	}
	return create(ctx, func() error {
		_, err := f.dynamic.Resource(resource).Create(ctx, &pool, metav1.CreateOptions{})
		return err
	})
}

func (f *Fleet) register(ctx context.Context, node *corev1.Node) error {
	node = node.DeepCopy()
	markReady(node)
	err := create(ctx, func() error {
		_, err := f.client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
		return err
	})
	if err != nil {
		return err
	}
	k := &kubelet{Fleet: f, name: node.Name, woken: make(chan struct{}, 1), podIPs: map[types.UID]string{}}
	if _, runs := f.kubelets.LoadOrStore(node.Name, k); !runs {
		go k.run(f.lifetime)
	}
	return nil
}

// create tries for a minute, as yurt-manager's webhook refuses a Node until its cache has the pool.
func create(ctx context.Context, request func() error) (err error) {
	timeout := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		err = request()
		return err == nil || apierrors.IsAlreadyExists(err), nil
	})
	if timeout == nil {
		return nil
	}
	return cmp.Or(err, timeout)
}

// Cut makes the named nodes' kubelets go silent, as behind a link that is down. It panics for a name that is not registered.
func (f *Fleet) Cut(names ...string) {
	for _, name := range names {
		f.kubelet(name).silent.Store(true)
	}
}

// Heal ends a Cut. The kubelets report at once.
func (f *Fleet) Heal(names ...string) {
	for _, name := range names {
		f.kubelet(name).silent.Store(false)
		f.kubelet(name).wake()
	}
}

func (f *Fleet) kubelet(name string) *kubelet {
	found, _ := f.kubelets.Load(name)
	k, _ := found.(*kubelet)
	return k
}

// nextPodIP counts through 198.18.0.0/15, which is reserved for benchmarks. So the cluster's pod range may be too small for the fleet.
func (f *Fleet) nextPodIP() string {
	n := f.podCount.Add(1)
	return netip.AddrFrom4([4]byte{198, 18 + byte(n>>16)&1, byte(n >> 8), byte(n)}).String()
}
