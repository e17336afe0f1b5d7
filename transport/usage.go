package transport

import (
	"sync"
	"time"
)

// usage counts the sessions and tunnels on a link.
type usage struct {
	mu    sync.Mutex
	users int
	ended time.Time
}

func (u *usage) begin() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.users++
}

func (u *usage) end() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.users--
	u.ended = time.Now()
}

func (u *usage) idleFor() time.Duration {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.users > 0 {
		return 0
	}
	return time.Since(u.ended)
}

// ifIdle keeps new users out while it acts.
func (u *usage) ifIdle(act func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.users == 0 {
		act()
	}
}
