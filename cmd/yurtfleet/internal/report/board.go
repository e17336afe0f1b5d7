package report

import (
	"time"

	"github.com/yurtfleet/yurtfleet/playbook"
)

// A board holds the current state of each target, for the live view.
type board struct {
	started  time.Time
	selected int
	// rows are in the order of their first events, so that they do not jump about.
	rows     []*row
	byTarget map[string]*row
}

type row struct {
	target string
	// activity is the current step, and waitingFor is what the target waits for. Between steps, both are empty.
	activity, waitingFor string
	since                time.Time
	upload               upload
	result               playbook.Result
	// failure is known before the result, as a rollback lies between them.
	failure string
}

type upload struct {
	done, total int64
	// samples covers only the last seconds, so that the rate follows the link.
	samples []sample
}

type sample struct {
	at   time.Time
	done int64
}

func newBoard(now time.Time) *board { return &board{started: now, byTarget: map[string]*row{}} }

func (b *board) update(e playbook.Event, now time.Time) {
	if e.Kind == playbook.Selected {
		b.selected = int(e.Total)
		return
	}
	r := b.byTarget[e.Target]
	if r == nil {
		r = &row{target: e.Target}
		b.byTarget[e.Target], b.rows = r, append(b.rows, r)
	}
	start := func(activity, waitingFor string) {
		*r = row{target: r.target, activity: activity, waitingFor: waitingFor, since: now, failure: r.failure}
	}
	switch e.Kind {
	case playbook.Waiting:
		start("", e.Message)
	case playbook.StepStarted:
		start(e.Step, "")
	case playbook.StepDone, playbook.StepCurrent:
		start("", "")
	case playbook.StepRetrying:
		start(e.Step+", again after: "+firstLine(e.Err), "")
	case playbook.StepFailed:
		r.failure = e.Step + ": " + firstLine(e.Err)
	case playbook.RollingBack:
		start("rolling back", "")
	case playbook.Uploading:
		r.upload.update(e, now)
	case playbook.Finished:
		*r = row{target: r.target, result: e.Result}
		if isFailure(e.Result) {
			r.failure = e.Step + ": " + firstLine(e.Err)
		}
	}
}

func (u *upload) update(e playbook.Event, now time.Time) {
	const window = 10 * time.Second
	if e.Total != u.total || e.Done < u.done {
		u.samples = nil
	}
	u.done, u.total, u.samples = e.Done, e.Total, append(u.samples, sample{now, e.Done})
	for len(u.samples) > 2 && now.Sub(u.samples[1].at) > window {
		u.samples = u.samples[1:]
	}
}

// rate returns bytes a second, or 0 until there are enough samples. It falls while nothing moves.
func (u *upload) rate(now time.Time) float64 {
	if len(u.samples) < 2 || now.Sub(u.samples[0].at) < time.Second {
		return 0
	}
	return float64(u.done-u.samples[0].done) / now.Sub(u.samples[0].at).Seconds()
}
