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
		if !errors.Is(err, ErrLinkLost) && !errors.Is(err, ErrUnreachable) && !booting {
			return err
		}
		if first == nil || progressed {
			first, since, pause = err, time.Now(), firstPause
		}
		if time.Since(since) >= c.limits.reconnect {
			return fmt.Errorf("%w\nafter %s without progress: %s", first, c.limits.reconnect, err.Error())
		}
		if err := pauseAbout(ctx, pause); err != nil {
			return err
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
