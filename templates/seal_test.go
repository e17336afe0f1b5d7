//go:build linux

package templates_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/test/damage"
)

func TestADamagedJournalIsRepairedFromItsCopy(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		h := newHost(t, tools, "echo old >f; put_file f 644 new; claim_tree data; mkdir data; touch data/precious; mark k v; commit")
		journal, tree := h.run(`cat "$JOURNAL"`), h.tree()
		for _, c := range damage.AtEachLine(journal, 1) {
			require.NoError(t, os.WriteFile(h.dir+"/state/journal", []byte(c.Text), 0o600))
			assert.Equal(t, journal, h.run("undo open", `cat "$JOURNAL"`), c.Name)
			assert.Equal(t, tree, h.tree(), c.Name)
		}
		h.run(`rm "$JOURNAL"`)
		assert.Equal(t, "old", h.run("undo all", "ls -A data 2>/dev/null || head -c 3 f"))
	})
}

func TestJournalState(t *testing.T) {
	const interruptedUndo = `record novelty x -; mark last 1; (undo open) 2>/dev/null & wait $! || true`
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		for script, state := range map[string]string{
			":":                                            "sound",
			"mark open 1; undo open":                       "sound",
			interruptedUndo:                                "sound",
			`sed -i 2s/k/j/ "$JOURNAL.copy"`:               "sound",
			`sed -i '$d' "$JOURNAL"`:                       "repairable",
			`rm "$JOURNAL.copy"`:                           "unverified",
			`sed -i 2s/k/j/ "$JOURNAL"*`:                   "unverified",
			`sed -i '$d' "$JOURNAL.copy"`:                  "unverified",
			interruptedUndo + `; sed -i '3,$d' "$JOURNAL"`: "repairable",
		} {
			h := newHost(t, tools, "mark k v; commit")
			assert.Equal(t, state+"\n", h.run(script, "journal_state"), script)
		}
	})
}

func TestFormatOneBecomesTwoAtItsNextChange(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		h := newHost(t, tools, `make_state; printf 'format\t1\nmark\tk\tv\tone\ncommit\n' >"$JOURNAL"`)
		assert.Equal(t, "unverified\nsound\nformat\t2\nmark\tk\tv\tone\ncommit\nmark\tnew\t1\tone\n", h.run("journal_state; mark new 1; journal_state", `cat "$JOURNAL"`))
	})
}

func TestUndoStopsAtAMissingSavedFile(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		h := newHost(t, tools, `echo old >f; put_file f 644 new; rm -r "$SAVED"/*`)
		output, err := h.try("undo all")
		require.Error(t, err)
		assert.Contains(t, output, "is missing, so how f was before is unknown")
		assert.Equal(t, "new", h.run("cat f"))
	})
}

func TestRollbackNeedsNoFreeSpace(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		h := newHost(t, inMountNamespace(t, tools), "")
		assert.Equal(t, "committed\nsound\n", h.run(`mkdir "$STATE"; mount -t tmpfs -o size=64k none "$STATE"`,
			"put_file committed 644 ''; commit; put_file open 644 ''", `cat /dev/zero >"$STATE/filler" 2>/dev/null || true`,
			"undo open; ls; journal_state"))
	})
}
