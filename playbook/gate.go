package playbook

import (
	"context"
	"fmt"
	"sync"
)

// A Gate is a condition that one track brings about and others wait for. It
// opens when the step that names it in Opens is done, and fails when that
// step's track ends without getting there. A nil Gate is open.
type Gate struct {
	name    string
	once    sync.Once
	settled chan struct{}
	err     error
}

// NewGate returns a closed gate. The name completes "waiting for ...".
func NewGate(name string) *Gate {
	return &Gate{name: name, settled: make(chan struct{})}
}

func (g *Gate) open() { g.settle(nil) }

func (g *Gate) fail(opener string) {
	if g != nil {
		g.settle(fmt.Errorf("%s did not bring up %s", opener, g.name))
	}
}

func (g *Gate) settle(err error) {
	if g == nil {
		return
	}
	g.once.Do(func() {
		g.err = err
		close(g.settled)
	})
}

func (g *Gate) isOpen() bool {
	if g == nil {
		return true
	}
	select {
	case <-g.settled:
		return g.err == nil
	default:
		return false
	}
}

func (g *Gate) wait(ctx context.Context) error {
	select {
	case <-g.settled:
		return g.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
