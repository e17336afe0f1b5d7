package transport

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// refusedError is a login that the host turned down, which time may mend.
type refusedError struct{ error }

func (e refusedError) Unwrap() error { return e.error }

// droppedError is a connection that was accepted, and closed in the handshake.
type droppedError struct{ error }

func (e droppedError) Unwrap() error { return e.error }

// dialThroughDrops tries again at once after a drop, as sshd's MaxStartups causes.
func (d *Dialer) dialThroughDrops(ctx context.Context, e *endpoint) (*link, error) {
	const retries = 4
	for retry := 0; ; retry++ {
		k, err := d.dialWithinLimits(ctx, e)
		if _, dropped := errors.AsType[droppedError](err); !dropped || retry == retries {
			return k, err
		}
		if err := pauseAbout(ctx, d.limits.redial<<retry); err != nil {
			return nil, err
		}
	}
}

// waitForLogin tries until a script starts. It may ask often: the line answers
// with a refusal for as long as that stands, without troubling the host.
func (c *Conn) waitForLogin(ctx context.Context, wait time.Duration) error {
	for deadline := time.Now().Add(wait); ; {
		began := time.Now()
		_, err := c.Run(ctx, Command{})
		_, refused := errors.AsType[refusedError](err)
		if _, early := errors.AsType[*notStartedError](err); early && !refused {
			// A forced command stays with the connection, even once it is lifted.
			c.line.refuse(refusedError{err})
			refused = true
		}
		if !refused && !madeNoContact(err) && !errors.Is(err, ErrLinkLost) {
			return err
		}
		if !time.Now().Before(deadline) {
			return fmt.Errorf("after waiting %s: %w", wait, err)
		}
		if stopped := pauseAbout(ctx, min(c.limits.knock-time.Since(began), time.Until(deadline))); stopped != nil {
			return fmt.Errorf("%w while waiting: %w", stopped, err)
		}
	}
}

// pauseAbout adds jitter, so that hosts that failed together do not try together.
func pauseAbout(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause + rand.N(max(pause/4, 1))):
		return nil
	case <-ctx.Done():
		return ended(ctx)
	}
}
