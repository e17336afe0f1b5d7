// Package crash carries a panic to the goroutine that waits for the one that had it, where a program can recover.
package crash

import (
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// A Group is a sync.WaitGroup whose Wait panics if one of its goroutines has.
type Group struct {
	// Stop is called at a panic, to end the others. They may be waiting for the one that is gone.
	Stop func()

	all   sync.WaitGroup
	first atomic.Pointer[string]
}

// Go runs work in a new goroutine.
func (g *Group) Go(work func()) {
	g.all.Go(func() {
		defer func() {
			if value := recover(); value != nil {
				g.first.CompareAndSwap(nil, new(fmt.Sprintf("%v\n\n%s", value, debug.Stack())))
				g.Stop()
			}
		}()
		work()
	})
}

// Wait returns when all have ended.
func (g *Group) Wait() {
	g.all.Wait()
	if text := g.first.Load(); text != nil {
		panic(*text)
	}
}
