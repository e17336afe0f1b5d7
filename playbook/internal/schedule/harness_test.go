package schedule_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/yurtfleet/yurtfleet/internal/clock"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/schedule"
)

const (
	workTime = 30 * time.Second
	// silence is how long it takes to give up on a host that is off.
	silence = 2 * time.Minute
)

func upgrade() schedule.Rollout { return schedule.Rollout{Name: "upgrade", StopsAtFailure: true} }

// A host is a stub job. It uses its turn as the package execute does.
type host struct {
	name, pool string
	rollout    schedule.Rollout
	// login is how long it takes to answer, and gate how long it then waits without a slot. Without a time, work takes workTime.
	login, gate, work time.Duration
	// A late host finds out that it is part of its rollout only once it has answered.
	off, late, fails, hasNoWork bool

	result playbook.Result
	err    error
	// began and ended count from the start of the test.
	began, ended time.Duration
}

func (h *host) String() string { return h.name }

// pools makes hosts, pool after pool.
func pools(count, size int, rollout schedule.Rollout) (hosts []*host) {
	for i := range count * size {
		hosts = append(hosts, &host{name: fmt.Sprint("h", i), pool: fmt.Sprint("pool", i/size), rollout: rollout})
	}
	return hosts
}

func switchOffATenth(hosts []*host) {
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(len(hosts))[:len(hosts)/10] {
		hosts[i].off = true
	}
}

// A gauge counts by key, and remembers the highest count of each.
type gauge struct {
	mutex     sync.Mutex
	now, most map[string]int
}

func (g *gauge) add(key string, delta int) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.now == nil {
		g.now, g.most = map[string]int{}, map[string]int{}
	}
	g.now[key] += delta
	g.most[key] = max(g.most[key], g.now[key])
}

func (g *gauge) highest() (most int) {
	for _, count := range g.most {
		most = max(most, count)
	}
	return most
}

// A bench is a Scheduler, and what its jobs have seen.
type bench struct {
	*schedule.Scheduler
	start time.Time
	took  time.Duration
	// working counts the hosts at work. The others count those that are disturbed, which includes a wait at a gate.
	working, byPool, byRollout gauge
}

func newBench(limits schedule.Limits) *bench {
	return &bench{Scheduler: schedule.New(limits), start: time.Now()}
}

// run schedules the hosts on a fake clock.
func run(t *testing.T, limits schedule.Limits, hosts []*host) (b *bench) {
	synctest.Test(t, func(t *testing.T) {
		b = newBench(limits)
		b.run(t.Context(), hosts)
	})
	return b
}

func (b *bench) run(ctx context.Context, hosts []*host) {
	sizes, jobs := poolSizes(hosts), make([]schedule.Job, len(hosts))
	for i, h := range hosts {
		jobs[i] = schedule.Job{Host: h, Pool: h.pool, PoolSize: sizes[h.pool], Run: func(ctx context.Context, turn *schedule.Turn) playbook.Result {
			h.result, h.err = b.job(ctx, turn, h)
			h.ended = time.Since(b.start)
			return h.result
		}}
		if !h.late {
			jobs[i].Rollout = h.rollout
		}
	}
	b.Run(ctx, jobs)
	b.took = time.Since(b.start)
}

func poolSizes(hosts []*host) map[string]int {
	sizes := map[string]int{}
	for _, h := range hosts {
		sizes[h.pool]++
	}
	return sizes
}

var errOff = errors.New("no answer")

func (h *host) connect(ctx context.Context) error {
	if h.off {
		return cmp.Or(clock.Sleep(ctx, silence), errOff)
	}
	return clock.Sleep(ctx, h.login)
}

func (b *bench) job(ctx context.Context, turn *schedule.Turn, h *host) (playbook.Result, error) {
	err := turn.Reach(ctx, h.connect)
	if errors.Is(err, errOff) {
		return playbook.Unreachable, err
	}
	if err == nil && h.late {
		err = turn.Enter(ctx, h.rollout)
	}
	if err = cmp.Or(err, b.Admit()); err != nil {
		return playbook.Skipped, err
	}
	h.began = time.Since(b.start)
	if h.rollout != (schedule.Rollout{}) {
		b.byPool.add(h.pool, 1)
		defer b.byPool.add(h.pool, -1)
		b.byRollout.add(h.rollout.Name, 1)
		defer b.byRollout.add(h.rollout.Name, -1)
	}
	if h.gate > 0 {
		if err := turn.Yield(ctx, func(ctx context.Context) error { return clock.Sleep(ctx, h.gate) }); err != nil {
			return playbook.Skipped, err
		}
	}
	b.working.add("", 1)
	defer b.working.add("", -1)
	switch err := clock.Sleep(ctx, cmp.Or(h.work, workTime)); {
	case err != nil, h.fails:
		return playbook.RolledBack, err
	case h.hasNoWork:
		return playbook.OK, nil
	}
	return playbook.Changed, nil
}

// starts lists the second in which each host began, or why it did not.
func starts(hosts []*host) string {
	var list []string
	for _, h := range hosts {
		if h.result == playbook.Skipped || h.result == playbook.Unreachable {
			list = append(list, string(h.result))
		} else {
			list = append(list, fmt.Sprint(h.began.Seconds()))
		}
	}
	return strings.Join(list, " ")
}

func results(hosts []*host) map[playbook.Result]int {
	counts := map[playbook.Result]int{}
	for _, h := range hosts {
		counts[h.result]++
	}
	return counts
}
