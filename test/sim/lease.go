package sim

import (
	"fmt"
	"strconv"
	"time"
)

// A lease is the lock between runs, as in templates/scripts/lease.sh.
type lease struct {
	id, holder string
	expiry     time.Time
	// renewed is set for another run that is alive.
	renewed bool
}

// LockByAnotherRun gives the lease to a run that renews it until the host boots.
func (h *Host) LockByAnotherRun(who string) {
	defer h.world.lock()()
	h.lease = lease{id: "other", holder: "- 0 " + who, renewed: true}
}

// IsLocked reports whether some run holds the lease.
func (h *Host) IsLocked() bool {
	defer h.world.lock()()
	return h.lease.isLive()
}

func (l lease) isLive() bool { return l.renewed || time.Now().Before(l.expiry) }

func (l lease) String() string {
	if l.renewed {
		l.expiry = time.Now().Add(time.Minute)
	}
	return fmt.Sprintf("%d %s %s", l.expiry.Unix(), l.id, l.holder)
}

func (s *script) leaseCall(name string, args []string) error {
	switch name {
	case "take_lease":
		if s.lease.id == args[0] || s.lease.id == args[3] || !s.lease.isLive() {
			s.writeLease(args)
			s.println(s.bootID)
		} else {
			s.println(s.lease)
		}
	case "renew_lease":
		if s.renewLease(args) {
			s.println(s.bootID)
		} else if s.lease.id != "" {
			s.println(s.lease)
		}
	case "fence":
		if !s.renewLease(args) {
			return failure("this run has lost its lock on the host")
		}
	case "release_lease":
		if s.lease.id == args[0] {
			s.lease = lease{}
		}
	case "has_job", "await_job": // no script outlasts its session here
	default:
		return errUnknown
	}
	return nil
}

func (h *Host) writeLease(args []string) {
	seconds, _ := strconv.Atoi(args[2]) // then it lapses at once
	h.heard = time.Now()
	h.lease = lease{id: args[0], holder: args[1], expiry: h.heard.Add(time.Duration(seconds) * time.Second)}
}

func (h *Host) renewLease(args []string) bool {
	rebooted := args[3] != "" && args[3] != h.bootID
	rolledBack := len(args) > 4 && args[4] != "" && args[4] == h.lastTransaction()
	if h.lease.id != args[0] && (h.lease.id != "" || (!rebooted && !rolledBack)) {
		return false
	}
	h.writeLease(args)
	return true
}
