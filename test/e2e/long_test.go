//go:build linux && long

package e2e

import "testing"

func TestTakeover(t *testing.T) { checkTakeover(t) }

func TestMasters(t *testing.T) { checkMasters(t) }

func TestStockHosts(t *testing.T) { checkStockHosts(t) }

func TestSite(t *testing.T) { checkSite(t, 2) }

func TestSiteOfTen(t *testing.T) { checkSite(t, 10) }

// TestDriftAndExpiry has the changes that wait longest for restarts. Each subtest can run alone.
func TestDriftAndExpiry(t *testing.T) {
	l := newLab(t, "--edge", "1")
	l.run(t, 0, "apply")
	s := &steps{t: t}
	s.run("drift", func(t *testing.T) { checkDrift(t, l) })
	s.run("start limit", func(t *testing.T) { checkStartLimit(t, l) })
	s.run("expiry", func(t *testing.T) { checkExpiry(t, l) })
}
