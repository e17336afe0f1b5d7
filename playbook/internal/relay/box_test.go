package relay

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// life is a name's records, each of which replaces all before it.
func life() []string {
	return []string{
		"a 10 invited 248.0.0.1 900 credential -",
		"a 10 claimed 248.0.0.1 200 thief thief",
		"a 10 claimed 248.0.0.1 100 key host",
		"a 11 enrolled 248.0.0.1 100 key host",
		"a 20 removed 248.0.0.1 300 - -",
		"a 30 invited 248.0.0.1 900 second -",
		"a 15 revoked 248.0.0.1 250 - -",
	}
}

func TestCopiesMergeAlikeInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i, want := range life() {
		for range 20 {
			lines := life()[:i+1]
			random.Shuffle(len(lines), func(a, b int) { lines[a], lines[b] = lines[b], lines[a] })
			merged, err := parseBoxes(lines)
			require.NoError(t, err)
			require.Equal(t, []string{want}, merged.lines(), lines)
		}
	}
}

func TestAConfirmedClaimDoesNotUndoWhatAnotherRunHasDoneSince(t *testing.T) {
	claim := Box{Name: "a", Stamp: 1 << 60, Status: Claimed} // from a clock that is far ahead
	assert.True(t, claim.next(Removed).beats(claim.confirmed()))
}

func TestDamagedRecordsAreRefused(t *testing.T) {
	for _, line := range []string{
		"", "a 10 invited 248.0.0.1 900 k", "a x invited 248.0.0.1 900 k -", "a 10 paid 248.0.0.1 900 k -",
		"a 10 invited ::1 900 k -", "a 10 invited 248.0.0.1 soon k -", "../a 10 invited 248.0.0.1 900 k -",
	} {
		_, err := parseBox(line)
		assert.ErrorContains(t, err, "damaged", line)
	}
}

func TestNoTwoNamesShareAnAddress(t *testing.T) {
	all := boxes{}
	first := all.recordOf("till")
	all["squatter"] = Box{Name: "squatter", Address: first.Address}
	assert.NotEqual(t, first.Address, all.recordOf("till").Address)

	var addresses []string
	for i := range 500 {
		box := all.recordOf(fmt.Sprint("till-", i))
		all[box.Name], addresses = box, append(addresses, box.Address.String())
		require.EqualValues(t, 248, box.Address.As4()[0])
	}
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(addresses))), 500)
}
