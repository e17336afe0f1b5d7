// The lock on a host, and the sharing of artifacts that lasts as long: lease.sh and site.sh.

package script

import (
	"strconv"
	"time"
)

// A Lease is a run's lock on a host.
type Lease struct {
	ID, Holder string
	Term       time.Duration
}

func (l Lease) with(more ...string) []string {
	return append([]string{l.ID, l.Holder, seconds(l.Term)}, more...)
}

// TakeLease takes the lock. It prints the boot id, or else the other run's lease.
func TakeLease(l Lease, deadID string) Line { return call("take_lease", l.with(deadID)...) }

// RenewLease renews the lock. It prints as TakeLease does, and nothing if another run has had it meanwhile.
func RenewLease(l Lease, bootID, transaction string) Line {
	return call("renew_lease", l.with(bootID, transaction)...)
}

// Fence stops the script of a run that has lost the lock.
func Fence(l Lease, bootID, transaction string) Line {
	return call("fence", l.with(bootID, transaction)...)
}

// OutlastLease waits until the lease has lapsed or gone.
func OutlastLease(l Lease) Line { return call("outlast_lease", l.with("")...) }

// ReleaseLease ends the lease.
func ReleaseLease(id string) Line { return call("release_lease", id) }

// HasJob prints a line while some script is changing the host.
func HasJob() Line { return call("has_job") }

// AwaitJob is HasJob, after a wait for that script to end.
func AwaitJob(limit time.Duration) Line { return call("await_job", seconds(limit)) }

// Offer serves a file to the site by running server, until keeper returns.
func Offer(sum, path, ip string, port int, keeper, server Line) Line {
	return call("offer", sum, path, ip, strconv.Itoa(port), Text(keeper), Text(server))
}

// ServeOffered answers one neighbour.
func ServeOffered() Line { return call("serve_offered") }

// StopServing withdraws all offers.
func StopServing() Line { return call("stop_serving") }

// FetchOffered puts a neighbour's file in the store.
func FetchOffered(ip string, port int, sum string, size int64) Line {
	return call("fetch_offered", ip, strconv.Itoa(port), sum, strconv.FormatInt(size, 10))
}
