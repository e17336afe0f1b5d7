package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

// withReconnect calls try again after each lost link, until limits.reconnect passes without progress. try calls progress
// whenever it has made some.
func (c *Conn) withReconnect(ctx context.Context, try func(progress func()) error) error {
	const initialBackoff, maxBackoff = 100 * time.Millisecond, 10 * time.Second
	var first error
	var since time.Time
	for pause := initialBackoff; ; pause = min(2*pause, maxBackoff) {
		progressed := false
		err := try(func() { progressed = true })
		// A host that is booting refuses logins. The redialer spaces those attempts out.
		booting := first != nil && errors.As(err, new(refusedError))
		if !errors.Is(err, ErrLinkLost) && !isConnectFailure(err) && !booting {
			return err
		}
		if first == nil || progressed {
			first, since, pause = err, time.Now(), initialBackoff
		}
		if time.Since(since) >= c.limits.reconnect {
			return stalledError{first: first, last: err, after: c.limits.reconnect}
		}
		if err := sleepWithJitter(ctx, pause); err != nil {
			return err
		}
	}
}

// A stalledError means that reconnecting brought no progress. It unwraps to the first error.
type stalledError struct {
	first, last error
	after       time.Duration
}

func (e stalledError) Error() string {
	return fmt.Sprintf("%s\nafter %s without progress: %s", e.first, e.after, e.last)
}

func (e stalledError) Unwrap() error { return e.first }

// A ResettableWriter can take a stream that starts again.
type ResettableWriter interface {
	io.Writer
	Reset()
}

// Query is Run for a script that is safe to repeat: after a lost link, it runs again. Without Stdin it takes a shell
// that is open already, so it must leave no process that goes on printing. Its output is in the Result,
// unless Stdout is a ResettableWriter, which is then reset before each attempt.
func (c *Conn) Query(ctx context.Context, cmd Command) (result Result, err error) {
	stdout, canReset := cmd.Stdout.(ResettableWriter)
	cmd.Stdout, cmd.Stderr = stdout, nil
	err = c.withReconnect(ctx, func(func()) error {
		if canReset {
			stdout.Reset()
		}
		result, err = c.run(ctx, cmd, false)
		return err
	})
	// A query is safe to repeat, so if this machine is why it cannot reconnect, report that and not a lost link.
	if stalled, ok := errors.AsType[stalledError](err); ok && errors.Is(stalled.last, ErrWorkstation) {
		return result, stalled.last
	}
	return result, err
}
