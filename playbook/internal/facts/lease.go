package facts

import (
	"strconv"
	"strings"
)

// A Lease is some run's lock on a host.
type Lease struct {
	ID string
	// Place is the same for processes that can see each other's PID.
	Place string
	PID   int
	// Who describes the run to people.
	Who string
}

// ParseLease reads a lease's line. A boot id, or an empty line, is no lease.
func ParseLease(line string) (Lease, bool) {
	fields := strings.SplitN(line, " ", 5)
	if len(fields) < 5 {
		return Lease{}, false
	}
	pid, _ := strconv.Atoi(fields[3]) // without one, the lease is waited out
	return Lease{ID: fields[1], Place: fields[2], PID: pid, Who: fields[4]}, true
}
