package playbook_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/yurtfleet/yurtfleet/playbook"
)

// start runs the engine until every track is blocked or has ended.
func start(ctx context.Context, engine runner, tracks ...track) {
	go engine.Run(ctx, tracks...)
	synctest.Wait()
}

func TestConcurrencyBoundsTracksAtWork(t *testing.T) {
	for _, c := range []struct {
		concurrency, atWork int
		gated               bool
	}{{0, 1, false}, {3, 3, false}, {3, 3, true}, {20, 8, false}} {
		synctest.Test(t, func(t *testing.T) {
			var begun atomic.Int64
			finish := make(chan struct{})
			work := do("work", applies(func(context.Context) error { begun.Add(1); <-finish; return nil }))
			open := make(chan struct{})
			opener := new(target).track(do("open", applies(func(context.Context) error { <-open; return nil })))
			if c.gated {
				work.After = playbook.NewGate("it")
				opener.steps[0].Opens = work.After
			}
			var tracks []track
			for range 8 {
				tracks = append(tracks, new(target).track(work))
			}
			start(t.Context(), newEngine(1), opener)
			start(t.Context(), newEngine(c.concurrency), tracks...)
			close(open)
			synctest.Wait()
			assert.EqualValues(t, c.atWork, begun.Load(), "%+v", c)
			close(finish)
			synctest.Wait()
			assert.EqualValues(t, 8, begun.Load(), "%+v", c)
		})
	}
}

// Whichever gets the only slot first must wait for the other.
func TestWaitersHoldNoSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		left, right := playbook.NewGate("left"), playbook.NewGate("right")
		hosts := []*target{{}, {}}
		newEngine(1).Run(t.Context(),
			hosts[0].track(do("a", opens(left)), do("b", after(right))),
			hosts[1].track(do("a", opens(right)), do("b", after(left))))
		for _, host := range hosts {
			assert.Equal(t, "observe lock observe a: a commit observe b: b commit", host.log(), "it looks again after the gate")
			assert.Equal(t, playbook.Changed, host.outcome.Result)
		}
	})
}

func TestGate(t *testing.T) {
	const passed, stopped = "observe lock observe a: a observe b: b commit", "observe lock observe a: a lock rollback"
	const skipped = "skipped at b: master did not bring up the API"
	for name, c := range map[string]struct {
		options       []func(*step)
		faults        faults
		calls, result string
	}{
		"opens":                    {calls: passed, result: "changed"},
		"opens with nothing to do": {options: []func(*step){done}, calls: passed, result: "changed"},
		"stays open":               {faults: faults{"later": {errBroken}}, calls: passed, result: "changed"},
		"its step fails":           {faults: faults{"open": {errBroken}}, calls: stopped, result: skipped},
		"its commit fails":         {faults: faults{"commit": {errBroken}}, calls: stopped, result: skipped},
		"its opener is silent":     {faults: faults{"lock": {errSilent}}, calls: stopped, result: skipped},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				gate := playbook.NewGate("the API")
				master, waiter, bystander := &target{name: "master", faults: c.faults}, new(target), new(target)
				newEngine(1).Run(t.Context(),
					waiter.track(do("a"), do("b", after(gate))),
					master.track(do("open", append(c.options, opens(gate))...), do("later")),
					bystander.track(do("a")))
				assert.Equal(t, c.calls, waiter.log())
				assert.Equal(t, c.result, describe(waiter.outcome))
				assert.Equal(t, playbook.Changed, bystander.outcome.Result)
			})
		})
	}
}

func TestCancellation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		waiting, working, queued := new(target), new(target), new(target)
		var last playbook.Event
		watched := newEngine(1)
		watched.Emit = func(e playbook.Event) { last = e }
		start(ctx, watched, waiting.track(do("a"), do("b", after(playbook.NewGate("never")))))
		assert.Equal(t, playbook.Event{Kind: playbook.Waiting, Step: "b", Message: "never"}, last)
		steps := []step{do("a", undoes), do("b", applies(hang)), do("c")}
		start(ctx, newEngine(1), working.track(steps...), queued.track(steps...))
		if working.calls == nil {
			working, queued = queued, working
		}

		cancel(errors.New("interrupted"))
		synctest.Wait()
		assert.Equal(t, "observe lock observe a: a lock rollback", waiting.log())
		assert.Equal(t, "skipped at b: interrupted", describe(waiting.outcome))
		assert.Equal(t, "observe lock observe a: a b: lock rollback undo-a", working.log())
		assert.Equal(t, "rolled-back at b: interrupted", describe(working.outcome))
		assert.Empty(t, queued.log())
		assert.Equal(t, "skipped at a: interrupted", describe(queued.outcome))
	})
}

func TestAdmit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := playbook.NewGate("it")
		waiting, failing, idle, queued := new(target), &target{faults: faults{"b": {errBroken}}}, new(target), new(target)
		var tracks []track
		for _, walk := range []track{
			waiting.track(do("a"), do("b", after(gate))), failing.track(do("a", opens(gate)), do("b")), idle.track(do("a", done)), queued.track(do("a")),
		} {
			walk.Admit = func() error { return failing.outcome.Err }
			tracks = append(tracks, walk)
		}
		newEngine(1).Run(t.Context(), tracks...)
		assert.Equal(t, "observe lock observe a: a lock rollback", waiting.log())
		assert.Equal(t, "skipped at b: broken", describe(waiting.outcome))
		assert.Equal(t, "ok", describe(idle.outcome))
		assert.Equal(t, "observe", queued.log())
		assert.Equal(t, "skipped at a: broken", describe(queued.outcome))
	})
}

func TestPlanOnlyChecks(t *testing.T) {
	host := new(target)
	followsB := do("c", passive, func(s *step) {
		s.Check = func(t *target) playbook.Change { return playbook.ChangeIf(t.log() == "b:", "wait") }
	})
	assert.Equal(t, []playbook.Planned{
		{Step: "b", Change: playbook.Change{Summary: "change b"}}, {Step: "c", Passive: true, Change: playbook.Change{Summary: "wait"}},
	}, playbook.Plan(host, []step{do("a", done), do("b", after(playbook.NewGate("never"))), followsB}))
	assert.Equal(t, "b:", host.log())
}

func TestStepsAreChosenAgainByNewFacts(t *testing.T) {
	chooses := func(s *step) { s.ChooseAgain, s.Commit, s.Reobserve = true, true, true }
	for name, c := range map[string]struct {
		// The list changes once the log has this word.
		at            string
		before, after []step
		calls         string
	}{
		"once locked": {"lock", []step{do("check", passive), do("join")}, []step{do("check", passive), do("mend")},
			"observe check lock observe mend: mend commit"},
		"and a check that is new to the list is made": {"lock", []step{do("spare", passive), do("a")}, []step{do("check", passive), do("a")},
			"observe spare lock observe check a: a commit"},
		"and there may be none": {"lock", []step{do("a")}, nil, "observe lock observe"},
		"after a recovery": {"commit", []step{do("recover", chooses), do("revert")}, []step{do("recover", chooses), do("withdraw")},
			"observe lock observe recover: recover observe commit withdraw: withdraw commit"},
	} {
		host := new(target)
		walk := host.track()
		walk.Steps = func() []step {
			if slices.Contains(host.calls, c.at) {
				return c.after
			}
			return c.before
		}
		newEngine(1).Run(t.Context(), walk)
		assert.Equal(t, c.calls, host.log(), name)
	}
}
