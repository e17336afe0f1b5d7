package report

import (
	"time"

	"github.com/yurtfleet/yurtfleet/playbook"
)

// A board is where each target of a run stands.
type board struct {
	started  time.Time
	selected int
	// rows are in the order of their first events, so that they do not jump about.
	rows     []*row
	byTarget map[string]*row
}

type row struct {
	target string
	// doing is a step, and awaits what it waits for. Between steps, both are empty.
	doing, awaits string
	since         time.Time
	upload        upload
	result        playbook.Result
	// failure is known before the result, as a rollback lies between them.
	failure string
}

type upload struct {
	done, total int64
	// marks are recent, so that the rate follows the link.
	marks []mark
}

type mark struct {
	at   time.Time
	done int64
}

func newBoard(now time.Time) *board { return &board{started: now, byTarget: map[string]*row{}} }

func (b *board) note(e playbook.Event, now time.Time) {
	if e.Kind == playbook.Selected {
		b.selected = int(e.Total)
		return
	}
	r := b.byTarget[e.Target]
	if r == nil {
		r = &row{target: e.Target}
		b.byTarget[e.Target], b.rows = r, append(b.rows, r)
	}
	start := func(doing, awaits string) {
		*r = row{target: r.target, doing: doing, awaits: awaits, since: now, failure: r.failure}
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
		r.upload.note(e, now)
	case playbook.Finished:
		*r = row{target: r.target, result: e.Result}
		if isFailure(e.Result) {
			r.failure = e.Step + ": " + firstLine(e.Err)
		}
	}
}

func (u *upload) note(e playbook.Event, now time.Time) {
	const window = 10 * time.Second
	if e.Total != u.total || e.Done < u.done {
		u.marks = nil
	}
	u.done, u.total, u.marks = e.Done, e.Total, append(u.marks, mark{now, e.Done})
	for len(u.marks) > 2 && now.Sub(u.marks[1].at) > window {
		u.marks = u.marks[1:]
	}
}

// rate is in bytes a second, and 0 until there is enough to go by. It sinks while nothing moves.
func (u *upload) rate(now time.Time) float64 {
	if len(u.marks) < 2 || now.Sub(u.marks[0].at) < time.Second {
		return 0
	}
	return float64(u.done-u.marks[0].done) / now.Sub(u.marks[0].at).Seconds()
}
