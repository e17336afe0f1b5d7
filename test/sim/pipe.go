package sim

import (
	"net"
	"slices"
	"sync"
)

// A pipe is a net.Pipe whose writes do not wait for the reader. TLS needs that, as both ends may write at once.
type pipe struct {
	net.Conn
	queue  chan []byte
	closed chan struct{}
	once   sync.Once
}

func newPipe() (near, far *pipe) {
	a, b := net.Pipe()
	return buffered(a), buffered(b)
}

func buffered(conn net.Conn) *pipe {
	p := &pipe{Conn: conn, queue: make(chan []byte, 256), closed: make(chan struct{})}
	go func() {
		for {
			select {
			case data := <-p.queue:
				_, _ = conn.Write(data) // the reading side learns of a failure
			case <-p.closed:
				return
			}
		}
	}()
	return p
}

func (p *pipe) Write(data []byte) (int, error) {
	select {
	case p.queue <- slices.Clone(data):
		return len(data), nil
	case <-p.closed:
		return 0, net.ErrClosed
	}
}

func (p *pipe) Close() error {
	p.once.Do(func() { close(p.closed) })
	return p.Conn.Close()
}

// A oneConn is a listener that accepts a single connection.
type oneConn struct {
	conn  net.Conn
	taken bool
}

func (l *oneConn) Accept() (net.Conn, error) {
	if l.taken {
		return nil, net.ErrClosed
	}
	l.taken = true
	return l.conn, nil
}

func (l *oneConn) Close() error { return nil }

func (l *oneConn) Addr() net.Addr { return l.conn.LocalAddr() }
