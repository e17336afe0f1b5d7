//go:build linux

package e2e

import (
	"cmp"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// faultsVariable is "all", one of its halves "masters" and "workers", or the seed of a sample.
const faultsVariable = "YURTFLEET_FAULTS"

// TestFaults fails each step of init, join and reset, and kills yurtfleet at each. docs/testing.md has the rules.
func TestFaults(t *testing.T) {
	l := newLab(t, "--masters", "2", "--cloud", "1", "--edge", "3")
	first := &lane{lab: l, kind: firstMaster, host: "master-1"}
	workers := []*lane{
		{lab: l, kind: edgeHost, host: "edge-1"}, {lab: l, kind: edgeHost, host: "edge-2"}, {lab: l, kind: edgeHost, host: "edge-3"},
		{lab: l, kind: ownRuntime, host: "cloud-1"},
	}
	whole := allFaults(findSites(t, first, workers[0]))
	hubDigest := succeed(t, l.command(t.Context(), "run", "sh", "-c", `cat "$0"/bundle/binary/yurthub/*/amd64/* | sha256sum | cut -c 1-64`, l.dir))
	whole = slices.DeleteFunc(whole, func(f fault) bool {
		_, known := obstacles("", "")[f.step]
		return !assert.True(t, known, "there is no known way to make %s fail", f.step)
	})

	m := matrix{waiting: choose(t, whole)}
	var running sync.WaitGroup
	for _, n := range workers {
		running.Go(func() { m.work(t, n, obstacles(n.host, hubDigest)) })
	}
	running.Wait()
	// A second master's faults can stall the API, and the first's take the cluster away.
	for _, n := range []*lane{{lab: l, kind: furtherMaster, host: "master-2"}, first} {
		m.work(t, n, obstacles(n.host, hubDigest))
	}
	t.Logf("ran %d of the matrix's %d cases, and %d failed", m.ran, len(whole), m.failed)
}

// findSites takes the steps from clean runs, which leave the cluster that workers will join.
func findSites(t *testing.T, master, edge *lane) []site {
	master.beBare(t)
	built := master.converge(t, "init")
	edge.beBare(t)
	joined := edge.converge(t, "join")

	// A wait does not start if what it waits for comes first.
	sites := slices.Concat(
		sitesOf(built, firstMaster, "init", master.host, "kubeadm-init", "await-pod-range"),
		sitesOf(built, firstMaster, "init", "cluster", "", "await-dns"),
		sitesOf(joined, edgeHost, "join", edge.host, "label-node"),
		sitesOf(edge.reset(t), edgeHost, "reset", edge.host, ""),
	)
	if late := (site{kind: edgeHost, command: "join", step: "await-pod-range"}); !slices.Contains(sites, late) {
		sites = append(sites, late)
	}
	// Other hosts share most steps with those.
	return append(sites,
		site{kind: ownRuntime, command: "join", step: "fit-runtime"},
		site{kind: ownRuntime, command: "join", step: "import-images"},
		site{kind: ownRuntime, command: "join", step: "label-node"},
		site{kind: furtherMaster, command: "join", step: "kubeadm-join"},
		site{kind: furtherMaster, command: "reset", step: "leave-etcd"},
	)
}

// sitesOf lists the steps that the target started, and then those of also that it did not. Without a commit point, none is rolled back.
func sitesOf(r run, k kind, command, target, commitPoint string, also ...string) (sites []site) {
	committed := commitPoint == ""
	add := func(step string) {
		if !slices.ContainsFunc(sites, func(s site) bool { return s.step == step }) {
			openYurt := target == "cluster" && step != "configure-kube-proxy" && step != "await-dns"
			sites = append(sites, site{kind: k, command: command, step: step, committed: committed, openYurt: openYurt})
		}
		committed = committed || step == commitPoint
	}
	for _, e := range r.events {
		if e.Type == "step-started" && e.Target == target {
			add(e.Step)
		}
	}
	for _, step := range also {
		add(step)
	}
	return sites
}

func allFaults(sites []site) (faults []fault) {
	for _, s := range sites {
		if s.command == "reset" { // first, as it leaves the node joined for the next
			faults = append(faults, fault{s, "kill-then-apply", killThenApply})
		}
		if s.step != "await-edge-dns" && s.step != "start-uploads" { // which cannot fail
			faults = append(faults, fault{s, "fail", failStep})
		}
		faults = append(faults, fault{s, "kill", killAtStep})
		if s.kind == edgeHost && slices.Contains([]string{"install-kubernetes", "kubeadm-join", "start-bridge", "restore-host"}, s.step) || s.step == "kubeadm-init" {
			faults = append(faults, fault{s, "power-cut", cutPower})
		}
		if s.kind == edgeHost && s.step == "import-images" {
			faults = append(faults, fault{s, "fail-rollback", failRollbackThenRetry},
				fault{s, "fail-rollback-then-reset", failRollbackThenReset}, fault{s, "fail-rollback-then-kill", failRollbackThenKill})
		}
	}
	return faults
}

// alwaysChosen is the only test of a hub that never turns ready.
const alwaysChosen = "join-edge/await-hub/fail"

// choose returns all the faults, a half, or a sample: a case of init, and some of an edge host's join and reset.
func choose(t *testing.T, faults []fault) (chosen []fault) {
	setting := cmp.Or(os.Getenv(faultsVariable), "1")
	switch setting {
	case "all":
		return slices.Clone(faults)
	case "masters", "workers":
		return slices.DeleteFunc(slices.Clone(faults), func(f fault) bool {
			return (f.kind == firstMaster || f.kind == furtherMaster) != (setting == "masters")
		})
	}
	seed, err := strconv.ParseUint(setting, 10, 64)
	require.NoError(t, err, "%s is all, masters, workers, or a seed", faultsVariable)
	t.Logf("a sample, with %s=%d", faultsVariable, seed)

	// By name, as the order of steps on different tracks varies.
	faults = slices.SortedFunc(slices.Values(faults), func(a, b fault) int { return strings.Compare(a.name(), b.name()) })
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	room := map[string]int{"init": 1, "join-edge": 2, "reset-edge": 2}
	for _, f := range faults {
		if f.name() == alwaysChosen {
			chosen = slices.Insert(chosen, 0, f)
		} else if room[f.group()] > 0 {
			room[f.group()]--
			chosen = append(chosen, f)
		}
	}
	return chosen
}

// A matrix hands its cases out to the lanes.
type matrix struct {
	mutex       sync.Mutex
	waiting     []fault
	ran, failed int
}

func (m *matrix) work(t *testing.T, n *lane, obstacles map[string]obstacle) {
	for faults := m.next(n); faults != nil; faults = m.next(n) {
		s := faults[0].site
		t.Run(s.group()+"/"+s.step, func(t *testing.T) {
			for _, f := range faults {
				t.Run(f.how, func(t *testing.T) {
					defer m.count(t)
					f.run(t, n, obstacles[f.step])
				})
			}
			if n.state == rolledBack || n.state == pastCommit {
				s.again(t, n)
			}
		})
	}
	if n.state == isJoined {
		t.Run("reset-"+n.host, func(t *testing.T) { n.reset(t) })
	}
}

// next takes the cases of one step, by preference one that starts where the lane's last ended.
func (m *matrix) next(n *lane) (taken []fault) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	i := slices.IndexFunc(m.waiting, func(f fault) bool { return f.kind == n.kind && (f.command == "reset") == (n.state == isJoined) })
	if i < 0 {
		i = slices.IndexFunc(m.waiting, func(f fault) bool { return f.kind == n.kind })
	}
	if i < 0 {
		return nil
	}
	s := m.waiting[i].site
	m.waiting = slices.DeleteFunc(m.waiting, func(f fault) bool {
		if f.site == s {
			taken = append(taken, f)
		}
		return f.site == s
	})
	return taken
}

func (m *matrix) count(t *testing.T) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.ran++
	if t.Failed() {
		m.failed++
	}
}
