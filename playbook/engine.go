package playbook

import (
	"context"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

// An Engine runs tracks side by side. Each goes at its own pace, and waits for
// others only at gates.
type Engine struct {
	// Concurrency bounds the tracks at work; one that waits at a gate does not count.
	Concurrency int
	// Retry is the policy of steps that have none of their own.
	Retry Policy
	// Unreachable tells whether an error of Connect or the first Observe means that the target does not answer.
	Unreachable func(error) bool
	// Emit receives events, from many goroutines.
	Emit func(Event)
}

// A Track is one target with the steps that it is to walk.
type Track[T Target] struct {
	Target T
	Steps  []Step[T]
	// Connect, if set, comes first. A target that is slow to answer holds no slot meanwhile.
	Connect func(context.Context) error
	// ForwardOnly leaves a failure as it is, for the next run to finish.
	ForwardOnly bool
	// Unbounded tracks take no concurrency slot. It is for work that bounded
	// tracks depend on in ways that no gate shows.
	Unbounded bool
	// Done is called with the outcome when the walk has ended.
	Done func(Outcome)
}

// A Walker is a Track of any target type, or an Errand.
type Walker interface {
	isUnbounded() bool
	walk(context.Context, Engine, slot)
}

// Run starts the tracks in order, and returns when all have ended. One track's failure
// stops only those that wait at its gates.
func (e Engine) Run(ctx context.Context, tracks ...Walker) {
	slots := semaphore.NewWeighted(int64(max(e.Concurrency, 1)))
	var group errgroup.Group
	start := func(track Walker, pool *semaphore.Weighted) {
		s := slot{pool: pool}
		_ = s.acquire(ctx) // fails only once the run has ended, which the track reports
		group.Go(func() error {
			track.walk(ctx, e, s)
			return nil
		})
	}
	for _, track := range tracks {
		if track.isUnbounded() {
			start(track, semaphore.NewWeighted(1))
		}
	}
	for _, track := range tracks {
		if !track.isUnbounded() {
			start(track, slots)
		}
	}
	_ = group.Wait() // tracks report through Done
}

func (t Track[T]) isUnbounded() bool { return t.Unbounded }

func (t Track[T]) walk(ctx context.Context, engine Engine, s slot) {
	w := walk[T]{Track: t, engine: engine, slot: s}
	outcome := w.run(ctx)
	w.release()
	for _, step := range t.Steps {
		step.Opens.fail(t.Target.String())
	}
	w.emit(Event{Kind: Finished, Step: outcome.Step, Result: outcome.Result, Err: outcome.Err})
	if t.Done != nil {
		t.Done(outcome)
	}
}
