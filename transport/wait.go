package transport

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/yurtfleet/yurtfleet/internal/clock"
)

// refusedError is a login that the host refused. It may work later, as when the host is still booting.
type refusedError struct{ error }

func (e refusedError) Unwrap() error { return e.error }

// droppedError is a connection that was accepted, and closed in the handshake.
type droppedError struct{ error }

func (e droppedError) Unwrap() error { return e.error }

// dialRetryingDrops dials, and retries soon if the connection is dropped in the handshake, as sshd's MaxStartups causes.
func (d *Dialer) dialRetryingDrops(ctx context.Context, e *endpoint) (*link, error) {
	const retries = 4
	for retry := 0; ; retry++ {
		k, err := d.dialWithinLimits(ctx, e)
		if _, dropped := errors.AsType[droppedError](err); !dropped || retry == retries {
			return k, err
		}
		if err := sleepWithJitter(ctx, d.limits.redial<<retry); err != nil {
			return nil, err
		}
	}
}

// waitForLogin retries until a script starts on the host, or wait has passed. It may poll often, because the redialer
// repeats a recent refusal without contacting the host.
func (c *Conn) waitForLogin(ctx context.Context, wait time.Duration) error {
	for deadline := time.Now().Add(wait); ; {
		began := time.Now()
		_, err := c.Run(ctx, Command{})
		_, refused := errors.AsType[refusedError](err)
		if _, early := errors.AsType[*notStartedError](err); early && !refused {
			// A forced command stays with the connection, even once it is lifted.
			c.redialer.refuse(refusedError{err})
			refused = true
		}
		if !refused && !isConnectFailure(err) && !errors.Is(err, ErrLinkLost) {
			return err
		}
		if !time.Now().Before(deadline) {
			return fmt.Errorf("after waiting %s: %w", wait, err)
		}
		if stopped := sleepWithJitter(ctx, min(c.limits.waitInterval-time.Since(began), time.Until(deadline))); stopped != nil {
			return fmt.Errorf("%w while waiting: %w", stopped, err)
		}
	}
}

// sleepWithJitter sleeps for pause plus up to a quarter, so that hosts that failed together do not retry together.
func sleepWithJitter(ctx context.Context, pause time.Duration) error {
	if clock.Sleep(ctx, pause+rand.N(max(pause/4, 1))) != nil {
		return contextError(ctx)
	}
	return nil
}
