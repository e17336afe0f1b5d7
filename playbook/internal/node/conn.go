package node

import (
	"context"
	"net"

	"github.com/yurtfleet/yurtfleet/transport"
)

// A Conn is a login to a host: a *transport.Conn, or a test's stand-in.
type Conn interface {
	Query(context.Context, transport.Command) (transport.Result, error)
	RunDetached(context.Context, transport.Command) (transport.Result, error)
	Upload(context.Context, transport.Upload) (changed bool, err error)
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
	CheckLogin(context.Context) error
	Route() transport.Route
	Close() error
}

// A Dialer logs in to a host.
type Dialer func(context.Context, transport.Target) (Conn, error)

// DialWith logs in through SSH.
func DialWith(ssh *transport.Dialer) Dialer {
	return func(ctx context.Context, target transport.Target) (Conn, error) {
		conn, err := ssh.Dial(ctx, target)
		if err != nil {
			return nil, err
		}
		return conn, nil
	}
}
