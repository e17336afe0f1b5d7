package transport

import (
	"sync"
	"time"
)

// usage counts the running scripts and the tunnels on a link.
type usage struct {
	mu       sync.Mutex
	users    int
	lastUsed time.Time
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
	u.lastUsed = time.Now()
}

func (u *usage) idleFor() time.Duration {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.users > 0 {
		return 0
	}
	return time.Since(u.lastUsed)
}

// ifIdle calls act if the link is idle, and keeps new users out meanwhile.
func (u *usage) ifIdle(act func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.users == 0 {
		act()
	}
}
