package sshd

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// Relay stands between a client and a server, as a bad link would.
type Relay struct {
	Port int

	sent, cutAt atomic.Int64
	mu          sync.Mutex
	pairs       []*pair
}

type pair struct {
	client, server net.Conn
	frozen         atomic.Bool
}

func (p *pair) close() { _, _ = p.client.Close(), p.server.Close() }

// Relay starts a relay to the server on another loopback port.
func (s *Server) Relay(t testing.TB) *Relay {
	listener := listen(t)
	r := &Relay{Port: listener.Addr().(*net.TCPAddr).Port}
	t.Cleanup(func() {
		_ = listener.Close()
		r.Cut()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := (&net.Dialer{}).DialContext(t.Context(), "tcp", s.HostPort())
			if err != nil {
				_ = client.Close()
				continue
			}
			p := &pair{client: client, server: server}
			r.mu.Lock()
			r.pairs = append(r.pairs, p)
			r.mu.Unlock()
			go r.copy(p, server, client)
			go r.copy(p, client, server)
		}
	}()
	return r
}

// Connections counts the connections made so far.
func (r *Relay) Connections() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.pairs)
}

// Sent counts the bytes that clients have sent.
func (r *Relay) Sent() int64 { return r.sent.Load() }

// Cut closes the open connections. New ones work.
func (r *Relay) Cut() { r.each((*pair).close) }

// CutAfter cuts once, when clients have sent n more bytes.
func (r *Relay) CutAfter(n int64) { r.cutAt.Store(r.Sent() + n) }

// Freeze makes the open connections drop all data silently. New ones work.
func (r *Relay) Freeze() { r.each(func(p *pair) { p.frozen.Store(true) }) }

func (r *Relay) each(do func(*pair)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.pairs {
		do(p)
	}
}

func (r *Relay) copy(p *pair, to, from net.Conn) {
	defer p.close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if from == p.client {
			if sent, at := r.sent.Add(int64(n)), r.cutAt.Load(); at > 0 && sent >= at && r.cutAt.CompareAndSwap(at, 0) {
				return
			}
		}
		if p.frozen.Load() {
			continue
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
