package transport

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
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
		if !errors.Is(err, ErrLinkLost) && !errors.Is(err, ErrUnreachable) {
			return err
		}
		if first == nil || progressed {
			first, since, pause = err, time.Now(), firstPause
		}
		if time.Since(since) >= c.limits.reconnect {
			return fmt.Errorf("%w, and was not back for long enough within %s", first, c.limits.reconnect)
		}
		// With jitter, so that a site's hosts do not all come back in one instant.
		select {
		case <-time.After(pause/2 + rand.N(pause/2)):
		case <-ctx.Done():
			return ended(ctx)
		}
	}
}

// Query is Run for a script that is safe to repeat: after a lost link, it runs again.
func (c *Conn) Query(ctx context.Context, cmd Command) (result Result, err error) {
	err = c.persist(ctx, func(func()) error {
		result, err = c.Run(ctx, cmd)
		return err
	})
	return result, err
}
