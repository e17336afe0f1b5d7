package playbook_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/playbook"
)

func TestWalk(t *testing.T) {
	untilApplied := func(s *step) {
		s.Check = func(t *target) playbook.Change { return playbook.ChangeIf(!slices.Contains(t.calls, s.Name), "change") }
	}
	onceLocked := func(hasWork bool) func(*step) {
		return func(s *step) {
			s.Check = func(t *target) playbook.Change {
				return playbook.ChangeIf(slices.Contains(t.calls, "lock") == hasWork, "change")
			}
		}
	}
	for name, c := range map[string]struct {
		steps         []step
		faults        faults
		forwardOnly   bool
		noRollback    bool
		calls, result string
	}{
		"steps run in order": {
			steps: []step{do("a"), do("b")},
			calls: "observe lock observe a: a b: b commit", result: "changed",
		},
		"done steps are left alone": {
			steps: []step{do("a", done), do("b", done, commits)},
			calls: "observe", result: "ok",
		},
		"a last step that is done still commits": {
			steps: []step{do("a"), do("b", done)},
			calls: "observe lock observe a: a commit", result: "changed",
		},
		"a passive step is no change": {
			steps: []step{do("a", passive)},
			calls: "observe a", result: "ok",
		},
		"a failure with no change has nothing to roll back": {
			steps: []step{do("a", passive), do("b")}, faults: faults{"a": {errBroken}},
			calls: "observe a", result: "failed at a: broken",
		},
		"the target rolls back, then the steps in reverse": {
			steps: []step{do("a", undoes), do("b", undoes, done), do("c", undoes), do("d", undoes)}, faults: faults{"c": {errBroken}},
			calls: "observe lock observe a: a c: c lock rollback undo-c undo-a", result: "rolled-back at c: broken",
		},
		"rollback stops at a commit point": {
			steps: []step{do("a", undoes, commits), do("b", undoes)}, faults: faults{"b": {errBroken}},
			calls: "observe lock observe a: a commit b: b lock rollback undo-b", result: "failed at b: broken",
		},
		"rollback stops at an irreversible step": {
			steps: []step{do("a", irreversible), do("b")}, faults: faults{"b": {errBroken}},
			calls: "observe lock observe a: a commit b: b lock rollback", result: "failed at b: broken",
		},
		"rollback passes one that had nothing to do": {
			steps: []step{do("a"), do("b", done, irreversible), do("c")}, faults: faults{"c": {errBroken}},
			calls: "observe lock observe a: a c: c lock rollback", result: "rolled-back at c: broken",
		},
		"an opened gate is a commit point": {
			steps: []step{do("a", undoes, opens(playbook.NewGate("it"))), do("b")}, faults: faults{"b": {errBroken}},
			calls: "observe lock observe a: a commit b: b lock rollback", result: "failed at b: broken",
		},
		"a failed rollback tells both errors": {
			steps: []step{do("a", undoes)}, faults: faults{"a": {errBroken}, "rollback": {errSilent}},
			calls: "observe lock observe a: a lock rollback undo-a", result: "failed at a: broken\nthe rollback of a failed too: silent\nhint: the next run finishes it",
		},
		"a lock that is lost leaves all to its new holder": {
			steps: []step{do("a", undoes)}, faults: faults{"a": {errBroken}, "lock": {nil, errSilent}},
			calls: "observe lock observe a: a lock", result: "failed at a: broken\nthe rollback of a failed too: silent\nhint: the next run finishes it",
		},
		"no lock, no change": {
			steps: []step{do("a")}, faults: faults{"lock": {errBroken}},
			calls: "observe lock", result: "failed at lock: broken",
		},
		"a step that has work once the lock is held is not passed over": {
			steps: []step{do("a", onceLocked(true)), do("b")},
			calls: "observe lock observe a: a b: b commit", result: "changed",
		},
		"work that another run did before the lock is not repeated": {
			steps: []step{do("a", onceLocked(false))},
			calls: "observe lock observe", result: "ok",
		},
		"no rollback keeps the scene": {
			steps: []step{do("a", undoes), do("b")}, faults: faults{"b": {errBroken}}, noRollback: true,
			calls:  "observe lock observe a: a b: b",
			result: "failed at b: broken\nnot rolled back, as asked: a, b\nhint: the next run starts by rolling that back",
		},
		"a forward-only step is not undone": {
			steps: []step{do("a", undoes, func(s *step) { s.ForwardOnly = true })}, faults: faults{"a": {errFlaky, errBroken}},
			calls: "observe lock observe a: a lock observe a", result: "failed at a: flaky\nthe last attempt: broken",
		},
		"a flaky rollback is repeated": {
			steps: []step{do("a")}, faults: faults{"a": {errBroken}, "rollback": {errFlaky}},
			calls: "observe lock observe a: a lock rollback rollback", result: "rolled-back at a: broken",
		},
		"a commit that failed may have taken effect, so nothing is undone": {
			steps: []step{do("a")}, faults: faults{"commit": {errBroken}},
			calls: "observe lock observe a: a commit", result: "failed at a: commit: broken",
		},
		"a commit that is refused is rolled back": {
			steps: []step{do("a", undoes)}, faults: faults{"commit": {playbook.ErrCommitRefused}},
			calls: "observe lock observe a: a commit lock rollback undo-a", result: "rolled-back at a: commit: refused",
		},
		"forward only undoes nothing": {
			steps: []step{do("a", undoes)}, faults: faults{"a": {errFlaky, errBroken}}, forwardOnly: true,
			calls: "observe lock observe a: a lock observe a", result: "failed at a: flaky\nthe last attempt: broken",
		},
		"a retry undoes and looks first": {
			steps: []step{do("a")}, faults: faults{"a": {errFlaky}},
			calls: "observe lock observe a: a lock undo-step observe a commit", result: "changed",
		},
		"a retry does not repeat what took effect": {
			steps: []step{do("a", untilApplied)}, faults: faults{"a": {errFlaky}},
			calls: "observe lock observe a: a lock undo-step observe commit", result: "changed",
		},
		"a retry does not apply over a failed undo": {
			steps: []step{do("a")}, faults: faults{"a": {errFlaky}, "undo-step": {errFlaky}},
			calls: "observe lock observe a: a lock undo-step lock undo-step observe a commit", result: "changed",
		},
		"attempts run out": {
			steps: []step{do("a", passive)}, faults: faults{"a": {errFlaky, errFlaky, errFlaky}},
			calls: "observe a observe a observe a", result: "failed at a: flaky",
		},
		"a step's policy beats the engine's": {
			steps: []step{do("a", func(s *step) { s.Retry.Attempts = 1 })}, faults: faults{"a": {errFlaky}},
			calls: "observe lock observe a: a lock rollback", result: "rolled-back at a: flaky",
		},
		"a step times out": {
			steps: []step{do("a", applies(hang), func(s *step) { s.Timeout = time.Minute })},
			calls: "observe lock observe a: lock rollback", result: "rolled-back at a: not done after 1m0s",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				host := &target{faults: c.faults}
				walk := host.track(c.steps...)
				walk.ForwardOnly = c.forwardOnly
				engine := newEngine(1)
				engine.NoRollback = c.noRollback
				engine.Run(t.Context(), walk)
				assert.Equal(t, c.calls, host.log())
				assert.Equal(t, c.result, describe(host.outcome))
			})
		})
	}
}

func describe(o playbook.Outcome) string {
	if o.Err == nil {
		return string(o.Result)
	}
	return fmt.Sprintf("%s at %s: %s", o.Result, o.Step, o.Err)
}

func TestBackOffDoublesUpToItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tries []time.Time
		flaky := do("a", applies(func(context.Context) error {
			tries = append(tries, time.Now())
			return errFlaky
		}))
		flaky.Retry = playbook.Policy{Attempts: 7, Delay: time.Second, MaxDelay: 5 * time.Second, Transient: isFlaky}
		newEngine(1).Run(t.Context(), new(target).track(flaky))
		require.Len(t, tries, 7)
		for i, seconds := range []time.Duration{1, 2, 4, 5, 5, 5} {
			longest := seconds * time.Second
			assert.WithinRange(t, tries[i+1], tries[i].Add(longest/2), tries[i].Add(longest))
		}
	})
}

func TestEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events []playbook.Event
		engine := newEngine(1)
		engine.Emit = func(e playbook.Event) { events = append(events, e) }
		slow := applies(func(context.Context) error { <-time.After(time.Hour); return nil })
		host := &target{name: "h", faults: faults{"c": {errFlaky, errFlaky, errFlaky}}}
		engine.Run(t.Context(), host.track(do("a", done), do("b", slow), do("c")))
		assert.Equal(t, []playbook.Event{
			{Target: "h", Kind: playbook.StepCurrent, Step: "a"},
			{Target: "h", Kind: playbook.StepStarted, Step: "b", Message: "change b"},
			{Target: "h", Kind: playbook.StepDone, Step: "b", Took: time.Hour},
			{Target: "h", Kind: playbook.StepStarted, Step: "c", Message: "change c"},
			{Target: "h", Kind: playbook.StepRetrying, Step: "c", Err: errFlaky},
			{Target: "h", Kind: playbook.StepRetrying, Step: "c", Err: errFlaky},
			{Target: "h", Kind: playbook.StepFailed, Step: "c", Err: errFlaky},
			{Target: "h", Kind: playbook.RollingBack, Step: "c"},
		}, events)
		assert.Equal(t, playbook.Event{Target: "h", Kind: playbook.Finished, Step: "c", Err: errFlaky, Result: playbook.RolledBack}, host.outcome.Event(host))
	})
}
