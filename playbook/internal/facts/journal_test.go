package facts

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/test/damage"
	"github.com/yurtfleet/yurtfleet/test/released"
)

func TestParseJournal(t *testing.T) {
	lines := []string{"format\t1", "mark\tname\told\tstep", "commit", "mark\tname\tnew\tstep"}
	open, err := parseJournal(lines)
	require.NoError(t, err)
	assert.True(t, open.Exists && open.Open)
	assert.Equal(t, []string{"old", "new"}, []string{open.Committed.Name, open.Marks.Name})
	closed, err := parseJournal(lines[:3])
	require.NoError(t, err)
	assert.False(t, closed.Open)

	_, err = parseJournal([]string{"format\t3", "anything"})
	require.ErrorContains(t, err, "use a newer yurtfleet")
	for text, cause := range map[string]string{"commit": "line 1 ", "format\t1\ncommit\npath\t/f": "line 3 "} {
		journal, err := parseJournal(strings.Split(text, "\n"))
		require.NoError(t, err)
		assert.Contains(t, journal.Damage, cause)
	}
}

// A joinedHost stands in for the host that has a released journal: its other facts agree with the whole of that.
type joinedHost struct {
	text  string
	whole Journal
}

func eachReleasedJournal(t *testing.T, test func(*testing.T, joinedHost)) {
	for _, name := range []string{"master.journal", "worker.journal"} {
		text := string(released.Read(t, released.First, name))
		whole, err := parseJournal(linesOf(text))
		require.NoError(t, err)
		t.Run(name, func(t *testing.T) { test(t, joinedHost{text, whole}) })
	}
}

// linesOf reads as a shell does, which drops zero bytes.
func linesOf(text string) (lines []string) {
	for line := range strings.Lines(strings.ReplaceAll(text, "\x00", "")) {
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	return lines
}

func (h joinedHost) read(text string) (Journal, error) {
	const ca = "/etc/kubernetes/pki/ca.crt"
	values := map[string][]string{"journal-state": {"unverified"}, "journal": linesOf(text), "journal-size": {strconv.Itoa(len(text))}}
	for _, e := range h.whole.entries {
		if e.savesPrior() {
			values["saved"] = append(values["saved"], e.prior)
		}
	}
	marks := h.whole.Committed
	facts := Facts{
		HasKubeletConf: true, KubeletFlags: "flags", CA: marks.Cluster, KubeletName: marks.Name, APIServer: marks.APIServer,
		Files: map[string]FileState{ca: {}, ReferenceFolder + ca: {}},
	}
	var err error
	facts.Journal, err = parseJournal(values["journal"])
	return verifyJournal(&facts, values), err
}

func TestReleasedJournalsOpenWhole(t *testing.T) {
	eachReleasedJournal(t, func(t *testing.T, h joinedHost) {
		journal, err := h.read(h.text)
		require.NoError(t, err)
		assert.Empty(t, journal.Damage)
		assert.False(t, journal.Open || journal.Repairable)
		assert.Equal(t, h.text, "format\t1\n"+journal.Text()+"\n")

		interrupted, err := h.read(h.text + "unit\tkubelet.service\tactive,enabled\tinstall-kubelet\n")
		require.NoError(t, err)
		assert.True(t, interrupted.Open && interrupted.Damage == "", "a true open transaction is still one")
	})
}

func TestNoDamageReadsAsAnOpenTransaction(t *testing.T) {
	eachReleasedJournal(t, func(t *testing.T, h joinedHost) {
		for seed := range uint64(8) {
			for _, c := range damage.AtEachLine(h.text, seed) {
				journal, err := h.read(c.Text)
				if err != nil {
					require.ErrorContains(t, err, "use a newer yurtfleet", c.Name)
					continue
				}
				require.False(t, journal.Open, "seed %d, %s", seed, c.Name)
				if strings.Contains(c.Name, "cut") || strings.Contains(c.Name, "zeros") || strings.Contains(c.Name, "noise") {
					require.NotEmpty(t, journal.Damage, "seed %d, %s", seed, c.Name)
				}
				for _, key := range []MarkKey{MarkName, MarkCluster, MarkAPIServer} {
					require.Equal(t, h.whole.Committed.all[key], journal.Committed.all[key], "seed %d, %s: the host is still known for what it is", seed, c.Name)
				}
				assertRemovesNoMore(t, h.whole, journal, c.Name)
			}
		}
	})
}

// assertRemovesNoMore asserts that a reset by the journal takes no folder that holds more than ours, and no link but ours.
func assertRemovesNoMore(t *testing.T, whole, journal Journal, name string) {
	ours := slices.Collect(maps.Keys(whole.claims))
	for _, e := range journal.entries {
		if whole.claims[e.claim] {
			continue
		}
		assert.NotEqual(t, "link", e.kind, name)
		if e.kind == "tree" {
			assert.False(t, slices.ContainsFunc(ours, func(c claim) bool { return strings.HasPrefix(c.name, e.name+"/") }), "%s: %s", name, e)
		}
	}
}

func TestAConvertedNodesJournalWithoutItsCommit(t *testing.T) {
	journal, err := parseJournal([]string{"format\t1", "image\tapp:1\tsocket\timport-images", "path\t/usr/local/bin/yurthub\t-\tstart-hub"})
	require.NoError(t, err)
	assert.Equal(t, "it is cut short", verifyJournal(&Facts{Journal: journal}, map[string][]string{"journal-state": {"unverified"}}).Damage)
}

func TestAFirstTransactionIsNoDamage(t *testing.T) {
	const text = "format\t1\nmark\tname\ta\tclaim-host\npath\t/etc/f\t-\tput-files\n"
	for cut, damaged := range map[int]bool{0: false, 1: true, len("path\t/etc/f\t-\tput-files\n"): false} {
		values := map[string][]string{"journal-state": {"unverified"}, "journal": linesOf(text[:len(text)-cut]), "journal-size": {strconv.Itoa(len(text) - cut)}}
		journal, err := parseJournal(values["journal"])
		require.NoError(t, err)
		journal = verifyJournal(&Facts{Journal: journal}, values)
		assert.Equal(t, []bool{damaged, !damaged}, []bool{journal.Damage != "", journal.Open}, cut)
	}
}
