//go:build long

package execute_test

import "testing"

func TestAThousandPoolsAreUpgradedInNearlyTheIdealTime(t *testing.T) { upgradePools(t, 1000, 50) }
