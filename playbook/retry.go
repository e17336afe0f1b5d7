package playbook

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/yurtfleet/yurtfleet/internal/clock"
)

// A Policy says how often a step is tried. Only transient errors are retried.
type Policy struct {
	// Attempts counts the first try too.
	Attempts int
	// Delay is the pause before the second try. It doubles up to MaxDelay.
	Delay, MaxDelay time.Duration
	// Transient tells the errors that may pass from those that will not.
	Transient func(error) bool
}

// pause waits out the back-off after the given attempt, counted from 1. The
// jitter keeps a site's hosts from all coming back in the same instant.
func (p Policy) pause(ctx context.Context, attempt int) error {
	delay := p.Delay
	for i := 1; i < attempt && delay < p.MaxDelay; i++ {
		delay = min(2*delay, p.MaxDelay)
	}
	return clock.Sleep(ctx, delay/2+rand.N(delay/2+1))
}

func (p Policy) allows(attempt int, err error) bool {
	return err != nil && attempt < p.Attempts && p.Transient != nil && p.Transient(err)
}

// Do retries work that is safe to repeat as it is.
func (p Policy) Do(ctx context.Context, work func(context.Context) error) error {
	for attempt := 1; ; attempt++ {
		err := work(ctx)
		if !p.allows(attempt, err) || p.pause(ctx, attempt) != nil {
			return err
		}
	}
}
