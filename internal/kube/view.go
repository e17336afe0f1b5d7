package kube

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// A view is a live cache of some objects, so that one watch serves every host's checks and waits.
type view struct {
	store cache.Indexer
	// synced is closed once the view has all objects. refusal is what its watch last met, until something changes.
	synced  <-chan struct{}
	refusal atomic.Pointer[error]

	mutex   sync.Mutex
	changed chan struct{} // closed and replaced at every change
}

func newView(store cache.Indexer) *view { return &view{store: store, changed: make(chan struct{})} }

// watchWith runs the informer until lifetime ends.
func watchWith(lifetime context.Context, informer cache.SharedIndexInformer) (*view, error) {
	v := newView(informer.GetIndexer())
	_ = informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *cache.Reflector, err error) { // it fails only once the informer runs
		v.refusal.Store(&err)
		cache.DefaultWatchErrorHandler(ctx, r, err)
	})
	_ = informer.SetTransform(dropManagedFields) // as above
	registration, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { v.announce() },
		UpdateFunc: func(_, _ any) { v.announce() },
		DeleteFunc: func(any) { v.announce() },
	})
	if err != nil {
		return nil, err
	}
	v.synced = registration.HasSyncedChecker().Done()
	go informer.RunWithContext(lifetime)
	return v, nil
}

// dropManagedFields saves memory: they are a large part of each Node and pod, and nothing reads them from a view.
func dropManagedFields(item any) (any, error) {
	if object, is := item.(metav1.Object); is {
		object.SetManagedFields(nil)
	}
	return item, nil
}

func (v *view) awaitSync(ctx context.Context) error {
	select {
	case <-v.synced:
		return nil
	case <-ctx.Done():
		return v.whyNot(ctx)
	}
}

// whyNot is the error of a wait whose context has ended. A watch that fails is a better reason than the time.
func (v *view) whyNot(ctx context.Context) error {
	if refusal := v.refusal.Load(); refusal != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("the watch fails: %s", *refusal) //nolint:errorlint // it has been tried again for long enough
	}
	return ctx.Err()
}

func (v *view) announce() {
	v.refusal.Store(nil)
	v.mutex.Lock()
	defer v.mutex.Unlock()
	close(v.changed)
	v.changed = make(chan struct{})
}

func (v *view) nextChange() <-chan struct{} {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	return v.changed
}

// await calls done after each change, until it returns true.
func (v *view) await(ctx context.Context, done func() bool) error {
	for {
		changed := v.nextChange()
		if done() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return v.whyNot(ctx)
		}
	}
}
