//go:build linux

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// checkPausedRuntime needs a running master-1 and a joined edge host, and leaves them as it found them.
func checkPausedRuntime(t *testing.T, l *lab, host string) {
	const (
		pause      = 28 * time.Second // longer than the facts wait for a listing
		signal     = "systemctl kill --kill-whom main containerd --signal "
		listImages = "ctr --namespace k8s.io images list -q | sort"
	)
	images := l.sh(t, host, listImages)
	require.NotEmpty(t, images)
	defer l.edit(t)
	l.edit(t, "{name: "+host+",", "{kubelet: {args: {no-such-flag: 1}}, name: "+host+",")

	l.sh(t, host, signal+"STOP")
	defer l.sh(t, host, signal+"CONT")
	status, apply := l.start(t, 1, "status", "--host", host), l.start(t, 1, "apply", "--host", host)
	time.Sleep(pause)
	l.sh(t, host, signal+"CONT")

	applied := apply().host(host)
	assert.Equal(t, "rolled-back", applied.Result)
	assert.Contains(t, applied.Error, "unknown flag: --no-such-flag")
	assert.Equal(t, images, l.sh(t, host, listImages))
	seen := status().host(host)
	assert.Contains(t, seen.Error, "its container runtime does not answer")
	assert.NotContains(t, seen.Health.Drift, "import-images")
	l.await(t, "master-1", kubectl+"wait --for condition=Ready --timeout 10s node/"+host)
}

// checkFileLimit needs a running master-1 and a joined edge host. It resets that host, and joins it again.
func checkFileLimit(t *testing.T, l *lab, host string) {
	const silentHosts = 252
	var entries strings.Builder
	selection := []string{"--host", host}
	for i := 1; i <= silentHosts; i++ { // in the lab's network, where no host has these addresses
		fmt.Fprintf(&entries, "    - {name: silent-%d, address: 10.77.200.%[1]d}\n", i)
		selection = append(selection, "--host", fmt.Sprintf("silent-%d", i))
	}
	defer l.edit(t)
	l.edit(t, "  edge:\n", "  edge:\n"+entries.String())
	withFewFiles := func(status int, args ...string) run {
		t.Helper()
		limited := []string{"--", "prlimit", "--nofile=256", filepath.Join(l.bin, "yurtfleet"), "-i", l.inventory(), "-o", "json"}
		allAtOnce := []string{"--concurrency", "300", "--connect-timeout", "5s"}
		cmd := l.command(t.Context(), "run", slices.Concat(limited, args, allAtOnce, selection)...)
		output, _ := cmd.Output() // the status is checked below
		require.Equal(t, status, cmd.ProcessState.ExitCode(), "%s", output)
		assert.NotContains(t, string(output), "too many open files")
		return parseRun(t, string(output))
	}

	want := map[string]string{host: "ok"}
	for i := 1; i <= silentHosts; i++ {
		want[fmt.Sprintf("silent-%d", i)] = "unreachable"
	}
	assert.Equal(t, want, withFewFiles(3, "status").results())

	reset := withFewFiles(0, "reset", "--forget-unreachable", "--yes", "--keep-artifacts")
	assert.True(t, reset.started(host, "drain-node"), "the healthy host is reset, and not forgotten")
	l.sh(t, host, "test ! -e /etc/kubernetes/kubelet.conf")

	l.edit(t)
	l.run(t, 0, "apply", "--host", host)
}
