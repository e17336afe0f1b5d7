package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

// DialContext opens a TCP connection from the host, which also resolves the
// name. The connection supports deadlines and CloseWrite. If the address does
// not answer, the error is not ErrUnreachable: the host itself was reached.
func (c *Conn) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if !slices.Contains([]string{"tcp", "tcp4", "tcp6"}, network) {
		return nil, fmt.Errorf("dial %s: %w", address, net.UnknownNetworkError(network))
	}
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = parsePort(port)
	}
	if err != nil {
		return nil, fmt.Errorf("dial %s: %w", address, err)
	}
	return open(ctx, c.redialer, c.endpoint, func(k *link) (net.Conn, error) { return k.forward(ctx, address, c.endpoint.timeout) })
}

func (k *link) forward(ctx context.Context, address string, timeout time.Duration) (net.Conn, error) {
	failed := func(reason string) error {
		return fmt.Errorf("%s %w to %s: %s", k.name, ErrNoConnection, address, reason)
	}
	ctx, unbind := k.bind(ctx)
	defer unbind()
	k.usage.begin()
	defer k.usage.end()
	ctx, _, stop := watchdog(ctx, timeout, failed("timed out"))
	defer stop()
	channel, err := await(ctx, func() (net.Conn, error) { return k.client.Dial("tcp", address) },
		func(c net.Conn) { _ = c.Close() })
	refusal, refused := errors.AsType[*ssh.OpenChannelError](err)
	switch {
	case err == nil:
		return newTunnel(k, channel), nil
	case ctx.Err() != nil:
		return nil, contextError(ctx)
	case !refused:
		return nil, k.lost(err)
	case refusal.Reason == ssh.Prohibited || refusal.Reason == ssh.UnknownChannelType:
		return nil, hint.Add(fmt.Errorf("%w from %s to %s", ErrForwardingDenied, k.name, address),
			"see AllowTcpForwarding and PermitOpen in its sshd_config")
	}
	return nil, failed(refusal.Message)
}

// tunnel puts a pipe in each direction before an SSH channel, which by itself
// has no deadlines and whose Close waits for the network.
type tunnel struct {
	link    *link
	channel net.Conn
	in, out net.Conn
	flushed chan struct{} // closed when all that was written has gone to the channel
	close   func()
}

func newTunnel(k *link, channel net.Conn) *tunnel {
	t := &tunnel{link: k, channel: channel, flushed: make(chan struct{})}
	k.usage.begin()
	var source, sink net.Conn
	t.in, source = net.Pipe()
	t.out, sink = net.Pipe()
	stop := context.AfterFunc(k.ctx, func() { _, _ = source.Close(), sink.Close() })
	t.close = sync.OnceFunc(func() {
		stop()
		_, _ = t.in.Close(), t.out.Close()
		go func() {
			<-t.flushed
			_ = channel.Close()
			k.usage.end()
		}()
	})
	go func() {
		_, _ = io.Copy(source, channel)
		_ = source.Close()
	}()
	go func() {
		defer close(t.flushed)
		_, _ = io.Copy(channel, sink)
		_ = sink.Close()
		if half, ok := channel.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}()
	return t
}

func (t *tunnel) Read(p []byte) (int, error) {
	n, err := t.in.Read(p)
	return n, t.linkErrorOr(err)
}

func (t *tunnel) Write(p []byte) (int, error) {
	n, err := t.out.Write(p)
	return n, t.linkErrorOr(err)
}

// linkErrorOr returns the link's error if it is lost, so that this does not look like the end of the data.
func (t *tunnel) linkErrorOr(err error) error {
	if err != nil && t.link.ctx.Err() != nil {
		return t.link.err()
	}
	return err
}

func (t *tunnel) Close() error                        { t.close(); return nil }
func (t *tunnel) CloseWrite() error                   { return t.out.Close() }
func (t *tunnel) LocalAddr() net.Addr                 { return t.channel.LocalAddr() }
func (t *tunnel) RemoteAddr() net.Addr                { return t.channel.RemoteAddr() }
func (t *tunnel) SetReadDeadline(at time.Time) error  { return t.in.SetReadDeadline(at) }
func (t *tunnel) SetWriteDeadline(at time.Time) error { return t.out.SetWriteDeadline(at) }

func (t *tunnel) SetDeadline(at time.Time) error {
	return errors.Join(t.SetReadDeadline(at), t.SetWriteDeadline(at))
}
