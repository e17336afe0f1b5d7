package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

const (
	// leaseTerm is how long a dead run can keep others out. It spans several renewals, which a bad link may delay.
	leaseTerm     = 20 * time.Second
	renewEvery    = 5 * time.Second
	watchEvery    = time.Second
	unlockTimeout = 15 * time.Second
	// rebootGrace is how long a run may be out of touch, and still take back a lease that a reboot has ended.
	rebootGrace = 3 * time.Minute
)

// fenced is all that a script says when its fence stops it.
const fenced = "this run has lost its lock on the host"

// A LockedError means that another run is changing the host.
type LockedError struct {
	// Holder may be empty if that run took the lock from this one.
	Holder string
}

func (e LockedError) Error() string {
	if e.Holder == "" {
		return "another run took the host over while this one was out of touch"
	}
	return "another run holds the lock: " + e.Holder + "\nhint: let it finish; the lock of a run that has died lapses by itself"
}

// A lease is this run's lock on one host. scripts/lease.sh has the host's side.
type lease struct {
	// taking keeps Lock and Unlock apart. The cluster's track locks masters too.
	taking       sync.Mutex
	stopRenewing func()

	mutex sync.Mutex
	// id is set from the first attempt, under both mutexes; boot is the host's when the lease was last renewed.
	id, boot string
	renewed  time.Time
}

// Lock implements playbook.Target.
func (n *Node) Lock(ctx context.Context) error {
	n.lease.taking.Lock()
	defer n.lease.taking.Unlock()
	if n.lease.stopRenewing != nil {
		return n.renewLease(ctx)
	}
	if err := n.takeLease(ctx); err != nil {
		return err
	}
	renewing, stop := context.WithCancel(context.WithoutCancel(ctx)) // a rollback needs the lock too
	n.lease.stopRenewing = stop
	go func() {
		for pause(renewing, renewEvery) == nil {
			_ = n.renewLease(renewing) // the next change finds out
		}
	}()
	return nil
}

// takeLease watches a lease that is in the way: a live run renews it, and a dead one lets it lapse.
func (n *Node) takeLease(ctx context.Context) error {
	n.lease.mutex.Lock()
	n.lease.id = cmp.Or(n.lease.id, rand.Text())
	n.lease.mutex.Unlock()
	var first, dead string
	for {
		output, err := n.Query(ctx, script.TakeLease(n.ownLease(), dead), script.HasJob())
		if err != nil {
			return fmt.Errorf("take the lock: %w", err)
		}
		answer, job, _ := strings.Cut(string(output), "\n")
		other, held := parseLease(answer)
		switch {
		case !held:
			n.lease.hold(answer)
			if job == "" {
				return nil
			}
			return n.awaitJob(ctx)
		case other.id != dead && other.isGone():
			dead = other.id
			continue
		case first == "":
			first = answer
			n.Cluster.Tell(playbook.Event{Kind: playbook.Waiting, Target: n.String(), Message: "a sign of life from " + other.who})
		case answer != first:
			return LockedError{Holder: other.who}
		}
		if err := pause(ctx, watchEvery); err != nil {
			return err
		}
	}
}

// awaitJob waits out a script of the run before. It renews the lease itself, which also shows a lost one.
func (n *Node) awaitJob(ctx context.Context) error {
	n.Cluster.Tell(playbook.Event{Kind: playbook.Waiting, Target: n.String(), Message: "a command that an earlier run left going"})
	for {
		job, err := n.Query(ctx, n.fence(), script.AwaitJob(renewEvery))
		if err != nil || len(job) == 0 {
			return err
		}
	}
}

func (n *Node) renewLease(ctx context.Context) error {
	output, err := n.Query(ctx, script.RenewLease(n.ownLease(), n.lease.bootID(), n.transaction.baseID()))
	if err != nil {
		return fmt.Errorf("renew the lock: %w%s", err, n.timerHint())
	}
	answer := strings.TrimSpace(string(output))
	if other, held := parseLease(answer); held || answer == "" {
		return LockedError{Holder: other.who}
	}
	n.lease.hold(answer)
	return nil
}

// Unlock lets other runs at the host. A host that is as asked also sheds the uploads that it has installed.
func (n *Node) Unlock(ctx context.Context, asAsked bool) {
	n.lease.taking.Lock()
	defer n.lease.taking.Unlock()
	if n.lease.id == "" {
		return
	}
	var lines []script.Line
	if n.neighbourhood.serves.Swap(false) {
		lines = append(lines, script.StopServing())
	}
	if n.lease.stopRenewing != nil {
		n.lease.stopRenewing()
		if asAsked && n.HasJoined() {
			lines = append(lines, n.fence(), script.DropInstalled())
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), unlockTimeout)
	defer cancel()
	_, _ = n.Query(ctx, append(lines, script.ReleaseLease(n.lease.id))...) // else it lapses
	n.lease.mutex.Lock()
	defer n.lease.mutex.Unlock()
	n.lease.id, n.lease.stopRenewing = "", nil
}

// fence is the line that keeps a script from running once the lock is lost.
func (n *Node) fence() script.Line {
	return script.Fence(n.ownLease(), n.lease.bootID(), n.transaction.baseID())
}

func (n *Node) ownLease() script.Lease {
	n.lease.mutex.Lock()
	defer n.lease.mutex.Unlock()
	return script.Lease{ID: n.lease.id, Holder: n.holder, Term: leaseTerm}
}

func (l *lease) hold(boot string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.boot = boot
	l.renewed = time.Now().Round(0) // by the wall clock, which runs on while a laptop sleeps
}

// bootID is empty once the grace for a reboot has run out.
func (l *lease) bootID() string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if time.Since(l.renewed) > rebootGrace {
		return ""
	}
	return l.boot
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
