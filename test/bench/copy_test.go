// Package bench measures the built yurtfleet against other tools. make bench runs it.
package bench

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/test/sshd"
)

func BenchmarkCopyAgainstSCP(b *testing.B) {
	const size, roundTrip, goal = 64 << 20, 100 * time.Millisecond, 1.1
	server, dir := sshd.Start(b), b.TempDir()
	relay := server.Relay(b)
	relay.Delay(roundTrip)
	write := func(name string, content []byte) string {
		path := filepath.Join(dir, name)
		require.NoError(b, os.WriteFile(path, content, 0o600))
		return path
	}
	content := make([]byte, size)
	_, _ = rand.Read(content)
	source, target := write("source", content), filepath.Join(dir, "target")
	// The first value of a directive wins.
	config := write("ssh_config", fmt.Appendf(nil, "Port %d\nHostKeyAlias [%s]:%d\n%s", relay.Port, server.Addr, server.Port, server.SSHConfig("far")))
	inventory := write("inventory.yaml", fmt.Appendf(nil, "ssh: {config: %q}\nhosts: {edge: [far]}\n", config))
	tools := [][]string{
		{"../../bin/yurtfleet", "copy", "-i", inventory, source, target},
		{"scp", "-F", config, source, "far:" + target},
	}

	seconds := make([][]float64, len(tools))
	for round := 0; b.Loop(); round++ {
		for turn := range tools {
			i := (round + turn) % len(tools) // neither always goes first
			before, start := relay.Sent(), time.Now()
			out, err := exec.CommandContext(b.Context(), tools[i][0], tools[i][1:]...).CombinedOutput()
			seconds[i] = append(seconds[i], time.Since(start).Seconds())
			require.NoError(b, err, "%s: %s", strings.Join(tools[i], " "), out)
			require.Greater(b, relay.Sent()-before, int64(size), "it went through the relay")
			arrived, err := os.ReadFile(target)
			require.NoError(b, err)
			require.True(b, bytes.Equal(content, arrived), "it arrived intact")
			require.NoError(b, os.Remove(target))
		}
	}
	ours, theirs := median(seconds[0]), median(seconds[1])
	b.ReportMetric(0, "ns/op")
	b.Logf("64 MiB at a round trip of %s, in seconds", roundTrip)
	b.Logf("yurtfleet copy: median %.2f of %.2f", ours, seconds[0])
	b.Logf("scp:            median %.2f of %.2f", theirs, seconds[1])
	b.Logf("ratio %.2f; the goal is at most %.1f", ours/theirs, goal)
	require.LessOrEqual(b, ours/theirs, goal)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}
