//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/yurtfleet/yurtfleet/test/bench"
)

// aClustersLife has each command that talks to hosts, in an order in which each has work. DIR is a new folder.
func aClustersLife() []string {
	return []string{
		"validate --connect", "plan", "init", "join", "apply", "status", "verify", "certs", "kubeconfig", "tunnel -- true",
		"exec --sudo -- uptime", "copy --sudo PROGRAM /var/tmp", "diagnose DIR/diagnosis.tar.gz", "backup DIR/backup.tar",
		"restore DIR/backup.tar --yes", "certs renew --yes", "revert --host edge-1 --yes", "convert --host edge-1",
		"reset --host edge-1 --yes", "revoke edge-1 --yes", "reset --all --yes",
	}
}

// BenchmarkEveryCommand has all hosts, and so the API too, at the same distance.
func BenchmarkEveryCommand(b *testing.B) {
	const far = 300 * time.Millisecond
	b.ReportMetric(0, "ns/op")
	took := map[time.Duration][]time.Duration{}
	for _, roundTrip := range []time.Duration{0, far} {
		l := newBenchLab(b, "--cloud", "0", "--edge", "1")
		l.moveAway(b, roundTrip, "master-1", "edge-1")
		words := strings.NewReplacer("DIR", b.TempDir(), "PROGRAM", l.program())
		for _, command := range aClustersLife() {
			args := strings.Fields(words.Replace(command))
			elapsed := bench.Time(b, l.outside(b, l.program(), args...))
			b.Logf("at %s, %s: %.1f s", roundTrip, command, elapsed.Seconds())
			took[roundTrip] = append(took[roundTrip], elapsed)
		}
		l.down(b)
	}
	fmt.Printf("\nevery command, on a master and an edge host\n  %-32s %7s %7s  %s\n", "", "0 ms", "300 ms", "the difference, in round trips")
	for i, command := range aClustersLife() {
		near, distant := took[0][i].Seconds(), took[far][i].Seconds()
		fmt.Printf("  %-32s %5.1f s %5.1f s  %.0f\n", command, near, distant, (distant-near)/far.Seconds())
	}
}
