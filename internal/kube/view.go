package kube

import (
	"context"
	"sync"

	"k8s.io/client-go/tools/cache"
)

// A view is a live cache of some objects, so that one watch serves every host's checks and waits.
type view struct {
	store cache.Indexer

	mutex   sync.Mutex
	changed chan struct{} // closed and replaced at every change
}

func newView(store cache.Indexer) *view { return &view{store: store, changed: make(chan struct{})} }

// watchWith runs the informer until lifetime ends. The channel is closed once the view has synced.
func watchWith(lifetime context.Context, informer cache.SharedIndexInformer) (*view, <-chan struct{}, error) {
	v := newView(informer.GetIndexer())
	registration, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { v.announce() },
		UpdateFunc: func(_, _ any) { v.announce() },
		DeleteFunc: func(any) { v.announce() },
	})
	if err != nil {
		return nil, nil, err
	}
	go informer.RunWithContext(lifetime)
	return v, registration.HasSyncedChecker().Done(), nil
}

func (v *view) announce() {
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
			return ctx.Err()
		}
	}
}
