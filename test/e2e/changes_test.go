//go:build linux && long

package e2e

import (
	"testing"
)

// TestChanges changes a running cluster. Each subtest leaves it as it found it, and so can run alone.
func TestChanges(t *testing.T) {
	l := newLab(t, "--edge", "1")
	l.run(t, 0, "apply")
	s := &steps{t: t}
	s.run("it runs", func(t *testing.T) { l.requireNodes(t, "master-1", "cloud-1", "edge-1") })
	s.run("custom", func(t *testing.T) { checkCustom(t, l) })
	s.run("add-ons", func(t *testing.T) { checkAddons(t, l) })
	s.run("diagnosis", func(t *testing.T) { checkDiagnosis(t, l) })
	s.run("restore", func(t *testing.T) { checkRestore(t, l, []string{"master-1"}, []string{"cloud-1", "edge-1"}) })
}
