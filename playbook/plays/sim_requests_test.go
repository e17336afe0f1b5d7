package plays

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// apiCost is what a run cost the API: its requests, and the objects that their lists held.
type apiCost struct{ requests, items int }

// costsAt joins some hosts in pools of two, applies again, and upgrades them.
func costsAt(t *testing.T, hosts int) map[string]apiCost {
	f := newSimFleet(t, "m1 c1")
	f.apply()
	costs := map[string]apiCost{}
	note := func(run string) {
		cost := apiCost{requests: len(f.Requests())}
		for _, request := range f.Requests() {
			cost.items += request.Items
		}
		costs[run] = cost
	}
	f.add(simShops(hosts/2, 2))
	options := f.options()
	options.Concurrency = 5 // each join lists the tokens of those at work beside it
	f.succeeds(Join(t.Context(), options))
	note("join")
	f.apply()
	note("no-op")
	f.cluster["kubernetes"] = simNew
	f.apply()
	note("upgrade")
	return costs
}

func TestSimEachHostCostsTheAPIABoundedAmount(t *testing.T) {
	simulate(t, "", func(t *testing.T, _ *simFleet) {
		const few, many = 10, 40
		small, large := costsAt(t, few), costsAt(t, many)
		for run, most := range map[string]int{"no-op": 0, "join": 30, "upgrade": 100} {
			t.Logf("%s: %+v at %d hosts, %+v at %d", run, small[run], few, large[run], many)
			assert.LessOrEqual(t, large[run].requests-small[run].requests, most*(many-few), "%s: requests for the added hosts", run)
			assert.LessOrEqual(t, large[run].requests/many, small[run].requests/few, "%s: requests for each host", run)
			assert.LessOrEqual(t, large[run].items/many, small[run].items/few+1, "%s: listed objects for each host", run)
		}
	})
}
