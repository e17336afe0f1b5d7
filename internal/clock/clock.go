// Package clock has a sleep that a context can end.
package clock

import (
	"context"
	"time"
)

// Sleep waits for the duration, or until the context ends, whose cause it returns.
func Sleep(ctx context.Context, duration time.Duration) error {
	// A timer that is due at once fires on its caller's thread. Under testing/synctest,
	// the race detector has one context for all timers, and crashes if two fire together.
	if duration > 0 {
		select {
		case <-time.After(duration):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}
