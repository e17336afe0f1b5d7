// Package sim is a simulation of hosts and of a Kubernetes API, for fast tests
// of plays. It proves decisions and error paths: which calls reach which host,
// in what order, and what follows a failure. It proves no feature, as no shell,
// kubeadm or kubelet runs here. Features are proved in the lab.
//
// Nothing opens a socket, so a test can run under testing/synctest.
package sim

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// A World is simulated hosts, and the clusters that they form.
type World struct {
	// ChangeTime is how long a script that changes a host takes. Queries take no time.
	ChangeTime time.Duration

	t testing.TB
	// mutex guards all hosts and clusters. Nothing waits while it is held.
	mutex    sync.Mutex
	hosts    []*Host
	clusters map[string]*Cluster // by the CA's certificate
	calls    []Call
	requests []Request
	serial   int
}

// New returns a world without hosts, which ends with the test.
func New(t testing.TB) *World {
	w := &World{ChangeTime: 100 * time.Millisecond, t: t, clusters: map[string]*Cluster{}}
	t.Cleanup(func() {
		defer w.lock()()
		for _, h := range w.hosts {
			h.cutStreams()
		}
	})
	return w
}

func (w *World) lock() (unlock func()) {
	w.mutex.Lock()
	return w.mutex.Unlock
}

// after runs an action later, with the mutex held.
func (w *World) after(delay time.Duration, action func()) {
	timer := time.AfterFunc(delay, func() {
		defer w.lock()()
		action()
	})
	w.t.Cleanup(func() { timer.Stop() })
}

func (w *World) newID(prefix string) string {
	w.serial++
	return fmt.Sprintf("%s-%08d", prefix, w.serial)
}

// A Call is one call of a shell function that a host ran. An upload counts as a call of "upload".
type Call struct {
	Host string
	// Step is the one that the script began with, if any.
	Step  string
	Words []string
	// Changes is set for uploads, and for all calls of a detached script.
	Changes bool
}

// Is reports whether the call starts with these words, as in "run_kubeadm join".
func (c Call) Is(words string) bool {
	prefix := strings.Fields(words)
	return len(c.Words) >= len(prefix) && slices.Equal(c.Words[:len(prefix)], prefix)
}

// A Request is one that an API got.
type Request struct {
	Method, Resource string
	// Items is how many objects a list returned.
	Items int
}

// Calls returns those of all hosts since the last ClearRecords, in order.
func (w *World) Calls() []Call {
	defer w.lock()()
	return slices.Clone(w.calls)
}

// Requests returns those of all APIs since the last ClearRecords, in order.
func (w *World) Requests() []Request {
	defer w.lock()()
	return slices.Clone(w.requests)
}

// ClearRecords forgets the calls, requests, logins, sessions and uploads so far.
func (w *World) ClearRecords() {
	defer w.lock()()
	w.calls, w.requests = nil, nil
	for _, h := range w.hosts {
		h.logins, h.sessions, h.uploaded = 0, 0, 0
	}
}
