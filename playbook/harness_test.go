package playbook_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/schedule"
)

var (
	errBroken = errors.New("broken")
	errFlaky  = errors.New("flaky")
	errSilent = errors.New("silent")
)

type (
	step = playbook.Step[*target]
)

// A target writes down each call. The nth call of a name returns the nth of its faults.
type target struct {
	name    string
	faults  faults
	calls   []string
	outcome playbook.Outcome
}

type faults map[string][]error

func (t *target) call(ctx context.Context, name string) (err error) {
	t.calls = append(t.calls, name)
	if queue := t.faults[name]; len(queue) > 0 {
		err, t.faults[name] = queue[0], queue[1:]
		return err
	}
	return ctx.Err()
}

func (t *target) String() string                     { return t.name }
func (t *target) Observe(ctx context.Context) error  { return t.call(ctx, "observe") }
func (t *target) Lock(ctx context.Context) error     { return t.call(ctx, "lock") }
func (t *target) Begin(step string)                  { t.calls = append(t.calls, step+":") }
func (t *target) UndoStep(ctx context.Context) error { return t.call(ctx, "undo-step") }
func (t *target) Rollback(ctx context.Context) error { return t.call(ctx, "rollback") }
func (t *target) Commit(ctx context.Context) error   { return t.call(ctx, "commit") }

func (t *target) log() string { return strings.Join(t.calls, " ") }

// A track is a target with its steps.
type track struct {
	playbook.Track[*target]
	steps []step
}

func (t *target) track(steps ...step) track {
	return track{playbook.Track[*target]{Target: t, Steps: func() []step { return steps }}, steps}
}

// A runner walks tracks side by side, as a run does: under the scheduler, and after a look at each target.
type runner struct {
	playbook.Engine
	concurrency int
}

func (r runner) Run(ctx context.Context, tracks ...track) {
	jobs := make([]schedule.Job, len(tracks))
	for i, track := range tracks {
		jobs[i].Run = func(ctx context.Context, turn *schedule.Turn) playbook.Result {
			if ctx.Err() == nil {
				_ = track.Target.Observe(ctx)
			}
			track.Yield = turn.Yield
			track.Target.outcome = track.Walk(ctx, r.Engine)
			return track.Target.outcome.Result
		}
	}
	schedule.New(schedule.Limits{Concurrency: r.concurrency}).Run(ctx, jobs)
}

// do returns a step that always has work, and calls its own name.
func do(name string, options ...func(*step)) step {
	s := step{
		Name:  name,
		Check: func(*target) playbook.Change { return playbook.ChangeIf(true, "change %s", name) },
		Apply: func(ctx context.Context, t *target) error { return t.call(ctx, name) },
	}
	for _, option := range options {
		option(&s)
	}
	return s
}

func done(s *step)         { s.Check = func(*target) playbook.Change { return playbook.ChangeIf(false, "no") } }
func commits(s *step)      { s.Commit = true }
func irreversible(s *step) { s.Irreversible = true }
func passive(s *step)      { s.Passive = true }

func undoes(s *step) {
	s.Undo = func(ctx context.Context, t *target) error { return t.call(ctx, "undo-"+s.Name) }
}

func opens(gate *playbook.Gate) func(*step) { return func(s *step) { s.Opens = gate } }
func after(gate *playbook.Gate) func(*step) { return func(s *step) { s.After = gate } }

func applies(apply func(context.Context) error) func(*step) {
	return func(s *step) { s.Apply = func(ctx context.Context, _ *target) error { return apply(ctx) } }
}

func hang(ctx context.Context) error {
	<-ctx.Done()
	return fmt.Errorf("hung: %w", ctx.Err())
}

func newEngine(concurrency int) runner {
	return runner{concurrency: concurrency, Engine: playbook.Engine{
		Retry:       playbook.Policy{Attempts: 3, Delay: time.Second, MaxDelay: time.Minute, Transient: isFlaky},
		Unreachable: func(err error) bool { return errors.Is(err, errSilent) },
	}}
}

func isFlaky(err error) bool { return errors.Is(err, errFlaky) }
