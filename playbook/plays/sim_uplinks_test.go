package plays

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// plannedAndSent returns the bytes of files that a plan has for each uplink, before compression, and those that apply then uploads.
func (f *simFleet) plannedAndSent(hosts ...string) (planned, sent map[string]int64) {
	f.t.Helper()
	plan := f.succeeds(Plan(f.t.Context(), f.options(hosts...)))
	f.expectOnlyLooked()
	f.succeeds(Apply(f.t.Context(), f.options(hosts...)))
	planned, sent = map[string]int64{}, map[string]int64{}
	for _, uplink := range plan.Uplinks {
		name := strings.Join(uplink.Hosts, " ")
		planned[name], sent[name] = uplink.Uncompressed-int64(uplink.scriptBytes), 0
		for _, host := range uplink.Hosts {
			sent[name] += f.hosts[host].Uploaded()
		}
	}
	return planned, sent
}

func TestSimPlanCountsWhatEachUplinkWillCarry(t *testing.T) {
	simulate(t, "m1 c1 a-1 a-2 b-1", func(t *testing.T, f *simFleet) {
		const ownSize = 200_000
		f.writeFile("own", strings.Repeat("\x00", ownSize))
		for _, name := range []string{"a-1", "a-2", "a-3", "a-4", "b-1"} {
			f.perHost[name] = "site: " + name[:1] + ", files: [{path: /etc/own, source: own}]"
		}
		planned, sent := f.plannedAndSent()
		assert.Equal(t, sent, planned)
		payload := sent["c1"]
		require.Positive(t, payload)
		assert.Equal(t, payload+2*ownSize, planned["a-1 a-2"], "artifacts cross once, and the user's file for each host")

		f.add("a-3")
		planned, sent = f.plannedAndSent("a-3")
		assert.Equal(t, sent, planned)
		assert.Equal(t, payload+ownSize, planned["a-3"], "a neighbour that is not selected serves nothing")

		f.add("a-4")
		planned, sent = f.plannedAndSent("a-1", "a-4")
		assert.Equal(t, sent, planned)
		assert.EqualValues(t, ownSize, planned["a-1 a-4"])

		f.cluster["kubernetes"] = simNew
		planned, sent = f.plannedAndSent()
		assert.Equal(t, sent, planned, "an upgrade")
		assert.Equal(t, planned["b-1"], planned["a-1 a-2 a-3 a-4"])
		assert.Positive(t, planned["b-1"])
	})
}

func TestSimPlanCompressesAndNamesWhatItCannotCount(t *testing.T) {
	simulate(t, "m1 e1 e2 e3", func(t *testing.T, f *simFleet) {
		const half = 1 << 20
		content := make([]byte, 2*half)
		_, _ = rand.Read(content[:half])
		require.NoError(t, os.WriteFile(filepath.Join(f.dir, "own"), content, 0o600))
		f.perHost["e1"] = "site: shop, files: [{path: /etc/own, source: own}]"
		f.perHost["e2"], f.perHost["e3"] = "site: shop", "site: shop"
		f.hosts["e2"].SwitchOff()
		f.hosts["e3"].AddFact("machine", "riscv64")
		plan, err := Plan(t.Context(), f.options())
		require.NoError(t, err)
		shop := plan.Uplinks[slices.IndexFunc(plan.Uplinks, func(u Uplink) bool { return u.Site == "shop" })]
		assert.Equal(t, []string{"e2", "e3"}, shop.Unknown)
		assert.InEpsilon(t, half, shop.Uncompressed-shop.Bytes, 0.01)
	})
}
