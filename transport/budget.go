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
	// proxyFiles is how many files a ProxyCommand holds open: three pipes, and its process.
	proxyFiles = 4
	// minIdle keeps a link open between one command and the next.
	minIdle = time.Second
	// shrinkDuration is how long the budget stays reduced after a resource limit was hit.
	shrinkDuration = 30 * time.Second
)

var (
	errClosedIdle = errors.New("closed while idle, to stay within the limit on open files")
	errBudgetFull = errors.New("too many open files")
)

// A fileBudget keeps a Dialer's links within the limit on open files. When it is full, a dial waits for other links to
// end, or closes an idle one, whose Conn reconnects on its next use.
type fileBudget struct {
	queue chan struct{} // held by the first dial in the queue

	mu         sync.Mutex
	size, used int
	fullSize   int
	shrunk     time.Time
	links      map[*link]int // those that are up, and the files that each holds
	fullSince  time.Time     // zero unless the last dial found the budget full
}

// newFileBudget reserves a third of the limit, up to 1024, for everything else: uploads, downloads, name lookups, the
// agent and the log.
func newFileBudget(limit int) *fileBudget {
	const maxReserved = 1024
	size := limit - min(limit/3, maxReserved)
	return &fileBudget{queue: make(chan struct{}, 1), size: size, fullSize: size, links: map[*link]int{}}
}

// files returns how many files a link to the endpoint holds open. A link through a jump host needs none of its own.
func (e *endpoint) files() int {
	switch {
	case e.proxy != "":
		return proxyFiles
	case e.via != nil || e.reverseOnly:
		return 0
	}
	return 1
}

// resolveWithinLimits calls resolve, which reads files and may run commands. If that hits a resource limit, it waits
// for the budget and tries again.
func (d *Dialer) resolveWithinLimits(ctx context.Context, t Target) (*endpoint, error) {
	e, err := d.resolve(t)
	if !isResourceLimit(err) {
		return e, err
	}
	d.files.shrink()
	err = d.withFiles(ctx, t.Address, proxyFiles, func() (err error) {
		e, err = d.resolve(t)
		return err
	})
	if err == nil {
		d.files.release(proxyFiles)
	}
	return e, err
}

// dialWithinLimits waits for the file budget and then dials. The wait does not count against the host's timeout.
func (d *Dialer) dialWithinLimits(ctx context.Context, e *endpoint) (k *link, err error) {
	err = d.withFiles(ctx, e.address(), e.files(), func() (err error) {
		k, err = d.dial(ctx, e)
		return err
	})
	if err == nil {
		d.files.watch(k, e.files())
	}
	return k, err
}

// withFiles acquires files from the budget and calls try, retrying if it hits a resource limit. If try succeeds, the
// caller must release the files.
func (d *Dialer) withFiles(ctx context.Context, address string, files int, try func() error) error {
	const retries = 3
	for retry := 0; ; retry++ {
		if err := d.files.acquire(ctx, files, d.limits.fileWait); errors.Is(err, errBudgetFull) {
			return workstationError(address, localError{err, filesHint()})
		} else if err != nil {
			return err
		}
		err := try()
		if err == nil {
			return nil
		}
		d.files.release(files)
		switch {
		case !isResourceLimit(err) || errors.Is(err, errJump): // the jump host has had its retries
			return err
		case retry == retries && errors.Is(err, ErrWorkstation):
			return err
		case retry == retries: // not from the dial itself, but from reading a key, for example
			return workstationError(address, localError{err, resourceLimitHint(err)})
		}
		d.files.shrink()
		if err := sleepWithJitter(ctx, d.limits.redial<<retry); err != nil {
			return err
		}
	}
}

// acquire waits for free files, in order of arrival. It gives up once the budget has been full for the whole timeout.
func (b *fileBudget) acquire(ctx context.Context, files int, timeout time.Duration) error {
	const poll = 10 * time.Millisecond
	if files == 0 {
		return nil
	}
	select {
	case b.queue <- struct{}{}:
		defer func() { <-b.queue }()
	case <-ctx.Done():
		return contextError(ctx)
	}
	for !b.tryAcquire(files) {
		if b.fullFor() >= timeout {
			return fmt.Errorf("%w: all its connections have been in use for %s", errBudgetFull, timeout)
		}
		if err := sleepWithJitter(ctx, poll); err != nil {
			b.stopWaiting()
			return err
		}
	}
	return nil
}

func (b *fileBudget) tryAcquire(files int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.shrunk.IsZero() && time.Since(b.shrunk) > shrinkDuration {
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

// stopWaiting resets the clock after a cancelled wait, so that it does not count against a later one.
func (b *fileBudget) stopWaiting() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fullSince = time.Time{}
}

// fullFor returns how long the budget has been full.
func (b *fileBudget) fullFor() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return time.Since(b.fullSince)
}

// closeIdlest closes the link that has been idle longest. It does nothing while dials in progress hold most of the
// budget, as those end by themselves.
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
		idlest.usage.ifIdle(func() { idlest.fail(errClosedIdle) })
	}
}

func (b *fileBudget) release(files int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used -= files
}

// watch tracks a link, and releases its files when it ends.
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

// shrink reduces the budget after a dial hit a limit anyway: something else holds files too, or processes ran out
// first.
func (b *fileBudget) shrink() {
	const least = 2 * proxyFiles
	b.mu.Lock()
	defer b.mu.Unlock()
	b.size, b.shrunk = min(b.size, max(b.used*3/4, least)), time.Now()
}
