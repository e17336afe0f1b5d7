package transport

import (
	"context"
	"errors"
	"time"
)

// CheckLogin opens a second connection and becomes root on it. This proves that logins still work: an open connection
// survives a change to keys, sudo or a firewall that locks out every later one. A refused login is not retried. A host
// that does not answer is, as long as this connection works.
func (c *Conn) CheckLogin(ctx context.Context) error {
	const attempts = 3
	for attempt := 1; ; attempt++ {
		err := c.logInAgain(ctx)
		if attempt == attempts || (!errors.Is(err, ErrUnreachable) && !errors.Is(err, ErrLinkLost)) {
			return err
		}
		// This waits out a link that is down for both.
		if _, err := c.Query(ctx, Command{}); err != nil {
			return err
		}
		if err := sleepWithJitter(ctx, time.Duration(attempt)*c.limits.ping/2); err != nil { // sshd may be restarting
			return err
		}
	}
}

func (c *Conn) logInAgain(ctx context.Context) error {
	fresh := &Conn{
		endpoint: c.endpoint, redialer: c.redialer.dialer.newRedialer(), uplink: c.uplink, limits: c.limits,
		sudo: newSudo(c.endpoint.User, c.sudo.password),
	}
	defer fresh.Close()
	_, err := fresh.Run(ctx, Command{Root: true})
	return err
}
