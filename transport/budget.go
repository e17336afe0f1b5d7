package transport

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	noFileLimit = 1 << 30
	// proxyFiles is what a ProxyCommand holds open: three pipes, and its process.
	proxyFiles = 4
	// minIdle keeps a link open between one command and the next.
	minIdle = time.Second
	// shortageLasts is how long the budget stays small after one.
	shortageLasts = 30 * time.Second
)

var (
	errMadeRoom = errors.New("closed while idle, to stay within the limit on open files")
	errNoRoom   = errors.New("too many open files")
)

// A fileBudget keeps the links of a Dialer within the limit on open files. A dial that finds no
// room waits for others to end, or closes a link that is idle, whose Conn dials again when it is used.
type fileBudget struct {
	turn chan struct{} // held by the first dial in the queue

	mu         sync.Mutex
	size, used int
	fullSize   int
	shrunk     time.Time
	links      map[*link]int // those that are up, and the files that each holds
	fullSince  time.Time     // zero unless the last dial found no room
}

// newFileBudget leaves a third of a low limit to all else: uploads, downloads, name lookups, the agent and the log.
func newFileBudget(limit int) *fileBudget {
	const mostReserved = 1024
	size := limit - min(limit/3, mostReserved)
	return &fileBudget{turn: make(chan struct{}, 1), size: size, fullSize: size, links: map[*link]int{}}
}

// files is how many a link to the endpoint holds open. One behind a jump host shares that one's.
func (e *endpoint) files() int {
	switch {
	case e.proxy != "":
		return proxyFiles
	case e.via != nil:
		return 0
	}
	return 1
}

// resolveWithinLimits is resolve, which reads files and may run commands, and so waits for room if it meets a limit.
func (d *Dialer) resolveWithinLimits(ctx context.Context, t Target) (*endpoint, error) {
	e, err := d.resolve(t)
	if !isShortage(err) {
		return e, err
	}
	d.files.shrink()
	err = d.withRoom(ctx, t.Address, proxyFiles, func() (err error) {
		e, err = d.resolve(t)
		return err
	})
	if err == nil {
		d.files.give(proxyFiles)
	}
	return e, err
}

// dialWithinLimits is dial, once there is room for it. The wait does not count against the host's timeout.
func (d *Dialer) dialWithinLimits(ctx context.Context, e *endpoint) (k *link, err error) {
	err = d.withRoom(ctx, e.address(), e.files(), func() (err error) {
		k, err = d.dial(ctx, e)
		return err
	})
	if err == nil {
		d.files.watch(k, e.files())
	}
	return k, err
}

// withRoom takes files from the budget for try, and tries again after a shortage. If try succeeds, the caller gives them back.
func (d *Dialer) withRoom(ctx context.Context, address string, files int, try func() error) error {
	const retries = 3
	for retry := 0; ; retry++ {
		if err := d.files.take(ctx, files, d.limits.room); errors.Is(err, errNoRoom) {
			return blameWorkstation(address, localError{err, filesHint()})
		} else if err != nil {
			return err
		}
		err := try()
		if err == nil {
			return nil
		}
		d.files.give(files)
		switch {
		case !isShortage(err) || errors.Is(err, errJump): // the jump host has had its retries
			return err
		case retry == retries && errors.Is(err, ErrWorkstation):
			return err
		case retry == retries: // as in the reading of a key
			return blameWorkstation(address, localError{err, shortageHint(err)})
		}
		d.files.shrink()
		if err := pauseAbout(ctx, d.limits.redial<<retry); err != nil {
			return err
		}
	}
}

// take waits for room, in order of arrival. It gives up once no dial has found any for as long as patience.
func (b *fileBudget) take(ctx context.Context, files int, patience time.Duration) error {
	const poll = 10 * time.Millisecond
	if files == 0 {
		return nil
	}
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
		return ended(ctx)
	}
	for !b.tryTake(files) {
		if b.fullFor() >= patience {
			return fmt.Errorf("%w: all its connections have been in use for %s", errNoRoom, patience)
		}
		if err := pauseAbout(ctx, poll); err != nil {
			b.stopWaiting()
			return err
		}
	}
	return nil
}

func (b *fileBudget) tryTake(files int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.shrunk.IsZero() && time.Since(b.shrunk) > shortageLasts {
		b.size = b.fullSize
	}
	if b.used == 0 || b.used+files <= b.size {
		b.used += files
		b.fullSince = time.Time{}
		return true
	}
	if b.fullSince.IsZero() {
		b.fullSince = time.Now()
	}
	b.closeIdlest()
	return false
}

// stopWaiting keeps a wait that was called off from counting against a later one.
func (b *fileBudget) stopWaiting() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fullSince = time.Time{}
}

// fullFor is how long no dial has found room.
func (b *fileBudget) fullFor() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return time.Since(b.fullSince)
}

// closeIdlest does nothing while most of the budget is held by dials, which end by themselves.
func (b *fileBudget) closeIdlest() {
	var idlest *link
	longest, held := minIdle, 0
	for k, files := range b.links {
		held += files
		if idle := k.usage.idleFor(); idle >= longest && k.ctx.Err() == nil {
			idlest, longest = k, idle
		}
	}
	if idlest != nil && 2*held > b.used {
		idlest.usage.ifIdle(func() { idlest.fail(errMadeRoom) })
	}
}

func (b *fileBudget) give(files int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used -= files
}

// watch gives a link's files back when it ends.
func (b *fileBudget) watch(k *link, files int) {
	k.usage.begin() // its idle time starts now
	k.usage.end()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.links[k] = files
	context.AfterFunc(k.ctx, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.links, k)
		b.used -= files
	})
}

// shrink follows a dial that met a limit all the same, as something else holds files too, or processes ran out first.
func (b *fileBudget) shrink() {
	const least = 2 * proxyFiles
	b.mu.Lock()
	defer b.mu.Unlock()
	b.size, b.shrunk = min(b.size, max(b.used*3/4, least)), time.Now()
}
