package plays

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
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

func TestSimAnAddonsObjectsDoNotTakeARoundTripEach(t *testing.T) {
	simulate(t, "m1", func(t *testing.T, f *simFleet) {
		f.apply()
		for _, method := range []string{"GET", "PATCH", "DELETE"} {
			f.api().Delay(method, "serviceaccounts", time.Minute)
		}
		// roundTrips applies an add-on with the accounts from first up to last.
		roundTrips := func(first, last int, enabled bool) int {
			var manifest, wanted []string
			for i := first; i < last; i++ {
				manifest = append(manifest, fmt.Sprintf("{apiVersion: v1, kind: ServiceAccount, metadata: {name: a%d, labels: {from: '%d'}}}", i, first))
				if enabled {
					wanted = append(wanted, fmt.Sprintf("default/a%d", i))
				}
			}
			f.writeFile("accounts.yaml", strings.Join(manifest, "\n---\n"))
			f.extra = fmt.Sprintf("addons: [{name: accounts, manifests: [./accounts.yaml], enabled: %t}]", enabled)
			started := time.Now()
			f.apply()
			others := func(name string) bool { return !strings.HasPrefix(name, "default/a") }
			assert.ElementsMatch(t, wanted, slices.DeleteFunc(f.api().Names("serviceaccounts"), others))
			return int(time.Since(started) / time.Minute)
		}
		assert.LessOrEqual(t, roundTrips(0, 40, true), 10, "to install 40")
		assert.LessOrEqual(t, roundTrips(1, 42, true), 25, "to change 39, add 2 and remove 1")
		var account corev1.ServiceAccount
		require.True(t, f.api().Get("serviceaccounts", "default", "a20", &account))
		assert.Equal(t, "1", account.Labels["from"])
		assert.LessOrEqual(t, roundTrips(1, 42, false), 10, "to remove 41")
	})
}
