package transport

import (
	"context"
	"errors"
	"time"
)

// CheckLogin logs in anew, beside this connection, and becomes root there. An open
// connection outlives a change to keys, sudo or a firewall that keeps every later one out.
// A refused login is not tried again; a host that does not answer is, while this connection works.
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
		if err := pauseAbout(ctx, time.Duration(attempt)*c.limits.ping/2); err != nil { // sshd may be restarting
			return err
		}
	}
}

func (c *Conn) logInAgain(ctx context.Context) error {
	fresh := &Conn{endpoint: c.endpoint, line: c.line.dialer.newLine(), uplink: c.uplink, limits: c.limits, sudo: newSudo(c.endpoint.User, c.sudo.password)}
	defer fresh.Close()
	_, err := fresh.Run(ctx, Command{Root: true})
	return err
}
