// Package clock lets fakes take time, also on the fake clock of testing/synctest.
package clock

import (
	"context"
	"time"
)

// Sleep waits for the duration, or until the context ends, whose cause it returns.
func Sleep(ctx context.Context, duration time.Duration) error {
	// A timer that is due at once fires on its caller's thread. Go's race detector
	// has one context for all of a bubble's timers, and crashes if two fire together.
	if duration > 0 {
		select {
		case <-time.After(duration):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}
