package transport

import (
	"context"
	"io"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/yurtfleet/yurtfleet/internal/clock"
)

// uplink is what all uploads of a Dialer share.
type uplink struct {
	limiter *rate.Limiter // nil without a cap
	gzipped *gzipCache
	files   openFiles
}

// newUplink returns an uplink that lasts as long as ctx.
func newUplink(ctx context.Context, bytesPerSecond int64) *uplink {
	u := &uplink{gzipped: &gzipCache{}}
	context.AfterFunc(ctx, u.gzipped.close)
	if bytesPerSecond > 0 {
		// A small burst, so that each of many uploads makes progress often.
		u.limiter = rate.NewLimiter(rate.Limit(bytesPerSecond), int(min(max(bytesPerSecond/20, 1), 1<<20)))
	}
	return u
}

func (u *uplink) isCapped() bool { return u.limiter != nil }

// pacedReader holds back what it has read until the limiter allows it.
type pacedReader struct {
	ctx             context.Context
	from            io.Reader
	limiter         *rate.Limiter
	resetStallTimer func()
}

func (p pacedReader) Read(buffer []byte) (int, error) {
	defer p.resetStallTimer()
	if p.limiter == nil {
		return p.from.Read(buffer)
	}
	n, err := p.from.Read(buffer[:min(len(buffer), p.limiter.Burst())])
	// Not WaitN, which would fail ahead of the context's deadline and hide its cause.
	reservation := p.limiter.ReserveN(time.Now(), n)
	if clock.Sleep(p.ctx, reservation.Delay()) != nil {
		reservation.Cancel()
		return 0, p.ctx.Err()
	}
	return n, err
}

// speedMeter measures a link's speed by the bytes that the host confirms, leaving out the time between attempts.
type speedMeter struct {
	mu      sync.Mutex
	last    time.Time
	elapsed time.Duration
	bytes   int64
}

func (m *speedMeter) start() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.last = time.Now()
}

func (m *speedMeter) add(bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	m.elapsed, m.bytes, m.last = m.elapsed+now.Sub(m.last), m.bytes+bytes, now
}

func (m *speedMeter) isSlow() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	const bytesPerSecond = 2 << 20
	return m.elapsed >= time.Second && float64(m.bytes) < bytesPerSecond*m.elapsed.Seconds()
}
