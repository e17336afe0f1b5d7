package transport

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// persist calls try again after each lost link, for as long as it keeps
// getting somewhere. try calls progress when it has.
func (c *Conn) persist(ctx context.Context, try func(progress func()) error) error {
	const firstPause, longestPause = 100 * time.Millisecond, 10 * time.Second
	var first error
	var since time.Time
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		progressed := false
		err := try(func() { progressed = true })
		// A host that is booting turns logins away. The line spaces those attempts out.
		booting := first != nil && errors.As(err, new(refusedError))
		if !errors.Is(err, ErrLinkLost) && !madeNoContact(err) && !booting {
			return err
		}
		if first == nil || progressed {
			first, since, pause = err, time.Now(), firstPause
		}
		if time.Since(since) >= c.limits.reconnect {
			return stalledError{first: first, last: err, after: c.limits.reconnect}
		}
		if err := pauseAbout(ctx, pause); err != nil {
			return err
		}
	}
}

// A stalledError ends work that got no further. It counts as its first error.
type stalledError struct {
	first, last error
	after       time.Duration
}

func (e stalledError) Error() string {
	return fmt.Sprintf("%s\nafter %s without progress: %s", e.first, e.after, e.last)
}

func (e stalledError) Unwrap() error { return e.first }

// Query is Run for a script that is safe to repeat: after a lost link, it runs again.
func (c *Conn) Query(ctx context.Context, cmd Command) (result Result, err error) {
	err = c.persist(ctx, func(func()) error {
		result, err = c.Run(ctx, cmd)
		return err
	})
	// A query leaves no outcome unknown, so a link that this machine lost is not held against the host.
	if stalled, ok := errors.AsType[stalledError](err); ok && errors.Is(stalled.last, ErrWorkstation) {
		return result, stalled.last
	}
	return result, err
}
