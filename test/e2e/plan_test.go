//go:build linux

package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type plannedStep struct {
	Step        string
	Passive     bool
	UploadBytes int64
	Restarts    []string
	Diffs       []struct{ Name, Unified, Withheld string }
}

type plannedUplink struct {
	Site  string
	Hosts []string
	Bytes int64
}

// planOf lists the steps that a plan has for a host, or for the cluster.
func (r run) planOf(target string) []plannedStep {
	if target == "cluster" {
		return r.summary.Cluster
	}
	return r.host(target).Plan
}

func (r run) uploads(host string) (bytes int64) {
	for _, step := range r.planOf(host) {
		bytes += step.UploadBytes
	}
	return bytes
}

func (r run) restarts(host string) (units []string) {
	for _, step := range r.planOf(host) {
		units = append(units, step.Restarts...)
	}
	return units
}

// planned runs plan and then apply, with the same arguments, and returns the apply.
func (l *lab) planned(t *testing.T, args ...string) run {
	t.Helper()
	return l.applyAsPlanned(t, l.run(t, 0, append([]string{"plan"}, args...)...), args...)
}

// applyAsPlanned requires that apply runs no step that the plan lacks.
func (l *lab) applyAsPlanned(t *testing.T, plan run, args ...string) run {
	t.Helper()
	applied := l.run(t, 0, append([]string{"apply"}, args...)...)
	for _, e := range applied.events {
		if e.Type == "step-started" {
			listed := slices.ContainsFunc(plan.planOf(e.Target), func(step plannedStep) bool { return step.Step == e.Step })
			assert.True(t, listed, "%s ran %s, which was not planned", e.Target, e.Step)
		}
	}
	assert.Equal(t, plan.results(), applied.results())
	return applied
}

// buildAsPlanned plans a cluster on bare hosts, and builds it.
func buildAsPlanned(t *testing.T, l *lab, bare map[string]snapshot) {
	plan := l.run(t, 4, "plan", "--exit-code")
	for host, before := range bare {
		l.assertSnapshot(t, host, before)
		assert.Greater(t, plan.uploads(host), int64(100e6))
		assert.Empty(t, plan.restarts(host))
	}
	applied := l.applyAsPlanned(t, plan)
	for _, target := range []string{"cluster", "master-1", "cloud-1", "edge-1"} {
		for _, step := range plan.planOf(target) {
			assert.True(t, step.Passive || applied.started(target, step.Step), "%s did not need %s", target, step.Step)
		}
	}
	l.requireNodes(t, "master-1", "cloud-1", "edge-1")
	assert.Equal(t, all("ok", "master-1", "cloud-1", "edge-1"), l.run(t, 0, "plan", "--exit-code").results())
}

func checkPlanOfChanges(t *testing.T, l *lab) {
	l.sh(t, "edge-1", `printf '# by hand\npassword = "hunter2"\n' >>/etc/containerd/config.toml`)
	l.edit(t, "name: edge-1,", "name: edge-1, labels: {screen: touch},")
	defer l.edit(t)
	const writes = "stat -c '%n %y' /var/lib/yurtfleet /var/lib/yurtfleet/* /etc/containerd/config.toml; ls -d /run/yurtfleet* 2>&1 || true"
	written, running := l.sh(t, "edge-1", writes), l.processes(t, "edge-1")

	text := succeed(t, l.yurtfleet(t, "plan"))
	for _, want := range []string{"\n      -# by hand\n      -password = ***\n", "\n      +label screen=touch\n", "receives nothing; restarts containerd.service\n"} {
		assert.Contains(t, text, want)
	}
	plan := l.run(t, 4, "plan", "--exit-code")
	assert.NotContains(t, text+plan.output, "hunter2")
	assert.Equal(t, map[string]string{"master-1": "ok", "cloud-1": "ok", "edge-1": "changed"}, plan.results())
	assert.Equal(t, written, l.sh(t, "edge-1", writes))
	assert.Equal(t, running, l.processes(t, "edge-1"))
	require.NotContains(t, l.nodes(t)["edge-1"].Labels, "screen")

	l.applyAsPlanned(t, plan)
	l.edit(t)
	l.planned(t)
	assert.NotContains(t, l.nodes(t)["edge-1"].Labels, "screen")
}
