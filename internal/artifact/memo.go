package artifact

import (
	"context"
	"fmt"
	"slices"
	"sync"
)

// memo produces each artifact once, however many callers ask. A failure goes to all who waited, and is not cached.
// Unlike singleflight, it cancels work that nobody waits for.
type memo struct {
	mu    sync.Mutex
	calls map[Ref]*call
}

type call struct {
	waiters int // guarded by memo.mu
	cancel  context.CancelFunc

	done     chan struct{} // closed once artifact and err are set
	artifact Artifact
	err      error
}

type producer func(context.Context, Ref) (Artifact, error)

func (m *memo) get(ctx context.Context, ref Ref, produce producer) (Artifact, error) {
	if ctx.Err() == nil {
		c := m.join(ctx, ref, produce)
		defer m.leave(ref, c)
		select {
		case <-c.done:
			return Artifact{c.artifact.Ref, slices.Clone(c.artifact.Files)}, c.err
		case <-ctx.Done():
		}
	}
	return Artifact{}, fmt.Errorf("get %s: %w", ref, ctx.Err())
}

func (m *memo) join(ctx context.Context, ref Ref, produce producer) *call {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := m.calls[ref]
	if c == nil {
		// The work belongs to all who wait, not to the first of them.
		work, cancel := context.WithCancel(context.WithoutCancel(ctx))
		c = &call{cancel: cancel, done: make(chan struct{})}
		if m.calls == nil {
			m.calls = map[Ref]*call{}
		}
		m.calls[ref] = c
		go func() {
			defer close(c.done)
			defer cancel()
			c.artifact, c.err = produce(work, ref)
		}()
	}
	c.waiters++
	return c
}

func (m *memo) leave(ref Ref, c *call) {
	m.mu.Lock()
	defer m.mu.Unlock()
	c.waiters--
	select {
	case <-c.done:
		if c.err == nil {
			return
		}
	default:
		if c.waiters > 0 {
			return
		}
		c.cancel()
	}
	if m.calls[ref] == c {
		delete(m.calls, ref)
	}
}
