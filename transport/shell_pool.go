package transport

import (
	"slices"
	"sync"
	"time"
)

// shellLife is how long a shell waits for another script.
const shellLife = time.Minute

// A shellPool holds a link's shells while they have nothing to run.
type shellPool struct {
	mu   sync.Mutex
	idle []idleShell
}

type idleShell struct {
	*remoteShell
	expiry *time.Timer
}

func (p *shellPool) put(s *remoteShell) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, idleShell{s, time.AfterFunc(shellLife, func() {
		p.close(func(idle *remoteShell) bool { return idle == s })
	})})
}

// take returns the most recently used shell that fits, so that spare ones expire. It returns nil if there is none.
func (p *shellPool) take(fits func(*remoteShell) bool) *remoteShell {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, s := range slices.Backward(p.idle) {
		if fits(s.remoteShell) {
			s.expiry.Stop()
			p.idle = slices.Delete(p.idle, i, i+1)
			return s.remoteShell
		}
	}
	return nil
}

// close closes a shell that fits, and reports whether there was one.
func (p *shellPool) close(fits func(*remoteShell) bool) bool {
	s := p.take(fits)
	if s != nil {
		s.close()
	}
	return s != nil
}

// closeOne frees a session for something else.
func (p *shellPool) closeOne() bool { return p.close(func(*remoteShell) bool { return true }) }

func (p *shellPool) closeAll() {
	for p.closeOne() {
	}
}
