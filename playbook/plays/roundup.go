package plays

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/yurtfleet/yurtfleet/playbook"
)

// lateAfter is how long a silence ends the wait for hosts that are still connecting.
const lateAfter = 5 * time.Second

var errLate = errors.New("late")

// A roundUp gathers the facts of many hosts in the background. It waits while answers keep coming, but not
// for hosts that are switched off: those stay unsurveyed, and go on connecting for their own tracks.
type roundUp struct {
	hosts  []*machine
	fleet  *fleet
	ctx    context.Context
	cancel context.CancelFunc
	// awaited is closed once the run has nothing else to do. Until then nobody is late.
	awaited, done chan struct{}
	lastAnswer    atomic.Pointer[time.Time]
}

func (f *fleet) startSurvey(ctx context.Context, hosts []*machine) *roundUp {
	r := &roundUp{fleet: f, hosts: hosts, awaited: make(chan struct{}), done: make(chan struct{})}
	r.ctx, r.cancel = context.WithCancel(ctx)
	r.lastAnswer.Store(new(time.Now()))
	errands := make([]playbook.Walker, len(hosts))
	for i, h := range hosts {
		errands[i] = playbook.Errand{
			Connect: func(context.Context) error { return r.connect(ctx, h) },
			Work: func(err error) {
				if !errors.Is(err, errLate) {
					h.survey(r.ctx)
				}
			},
		}
	}
	go func() {
		defer close(r.done)
		f.engine().Run(r.ctx, errands...)
	}()
	return r
}

func (r *roundUp) connect(ctx context.Context, h *machine) error {
	began := time.Now()
	connected := make(chan error, 1)
	go func() { connected <- h.Connect(ctx) }()
	awaited := r.awaited
	var patience <-chan time.Time
	for {
		select {
		case err := <-connected:
			if err == nil {
				r.lastAnswer.Store(new(time.Now()))
			}
			return err
		case <-r.ctx.Done():
			return errLate
		case <-awaited:
			awaited = nil
		case <-patience:
		}
		left := lateAfter - min(time.Since(began), time.Since(*r.lastAnswer.Load()))
		if left <= 0 {
			return errLate
		}
		patience = time.After(left)
	}
}

// collect returns when each host is surveyed or late.
func (r *roundUp) collect() error {
	close(r.awaited)
	<-r.done
	return context.Cause(r.ctx)
}

// wait is collect, and then announces the selected hosts that are out of the run.
func (r *roundUp) wait() error {
	err := r.collect()
	for _, h := range where(r.fleet.selected(), func(h *machine) bool { return h.ended && !answers(h) }) {
		r.fleet.note(h, h.summary.Outcome)
		r.fleet.tellOutcome(h)
	}
	return err
}

// stop leaves a run that ends before wait with no word on these hosts, rather than on whichever were quickest.
func (r *roundUp) stop() {
	r.cancel()
	<-r.done
	select {
	case <-r.awaited:
	default:
		for _, h := range r.hosts {
			h.summary.Outcome = playbook.Outcome{Result: playbook.Skipped}
		}
	}
}
