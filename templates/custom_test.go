//go:build linux

package templates_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	takeFiles = `for f in old 'new dir/a\b'; do put_file "$PWD/$f" 640 ours; mark "file $PWD/$f" files; done; commit`
	dropFiles = `for f in old 'new dir/a\b'; do give_back "$PWD/$f"; mark "file $PWD/$f" -; done`
)

func TestGivingBack(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		h := newHost(t, tools, "echo theirs >old; chmod 751 old")
		original := h.tree()
		h.run(takeFiles)
		taken := h.tree()

		h.run(dropFiles)
		assert.Equal(t, original, h.tree())
		h.run("undo open")
		assert.Equal(t, taken, h.tree(), "a rollback brings them back")

		h.run(dropFiles, "commit")
		assert.Equal(t, original, h.tree())
		assert.Empty(t, h.run("owner_facts", `children "$SAVED"`))
		assert.Equal(t, "edited\n", h.run("echo edited >old", "undo all", "cat old"), "a reset leaves what is no longer ours")
	})
}

func TestOwnersAndModes(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		h := newHost(t, tools, "echo theirs >f; chown 7:8 f; chmod 600 f; mkdir folder")
		const stat = "stat -c '%u:%g %a' f"
		assert.Equal(t, "12:34 4755\n", h.run(`put_file "$PWD/f" 4755 ours 12:34`, `mark "file $PWD/f" files`, stat))
		assert.Regexp(t, `^owner\t12:34:.+:.+\t/.*/f\n$`, h.run("owner_facts"))
		assert.NotContains(t, h.run(`read_original "$PWD/f"`), "theirs", "it was private")
		assert.Equal(t, "ours", h.run("read_public f"))

		for line, want := range map[string]string{"put_file g 644 x no-such-user": "must exist", "put_file folder 644 x": "is a folder"} {
			output, err := h.try(line)
			require.Error(t, err)
			assert.Contains(t, output, want)
		}
		assert.Equal(t, "7:8 600\nf\nfolder\n", h.run("undo all", stat, "children .", "children folder"))
	})
}

func TestHooks(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	hook := func(seconds, check, run, undo string) string {
		return "run_hook " + seconds + " '" + check + "' '" + run + "' '" + undo + `' "DIR=$PWD" 'ODD=$(touch pwned) "; \'`
	}
	log := func(word string) string { return `echo ` + word + ` >>"$DIR/log"` }
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		fails := func(h host, want string, lines ...string) {
			output, err := h.try(lines...)
			require.Error(t, err, output)
			assert.Contains(t, output, want)
		}

		h := newHost(t, tools, "")
		h.run(hook("60", "", log("one"), log("undo-one")), "commit", hook("60", "true", log("skipped"), log("undo-skipped")))
		h.run(hook("60", "false", log("two"), log("undo-two")))
		fails(h, "the hook failed with status 1; its output ends:\noops", hook("60", "", "echo oops; false; "+log("unreached"), log("undo-half")))
		assert.Equal(t, "one two undo-half undo-two", strings.Join(strings.Fields(h.run("undo open", "cat log")), " "))
		assert.Equal(t, "undo-one\n", h.run(": >log", `undo_entry "$(grep ^hook "$JOURNAL")"`, "undo all", "cat log"), "once, with its variables")

		assert.Equal(t, `$(touch pwned) "; \`+"\n/\n", h.run(
			`echo input | (`+hook("60", "", `{ printf "%s\n" "$ODD"; pwd; cat; [ ! -e /proc/self/fd/9 ]; } >"$DIR/log"`, "")+`)`, "cat log"))

		h.run(hook("60", "", "true", "exit 3"))
		fails(h, "the undo of one failed with status 3\nhint: mend ", "undo all")
		h.run(`rm "$SAVED"/hook-*/undo`, "undo all")

		const child = `sleep 600 & echo $! >"$DIR/pid"`
		const alive = `grep -q '^State:.[^Z]' "/proc/$(cat pid)/status" 2>/dev/null`
		h.run(hook("60", "", child, ""))
		h.run(alive, `kill "$(cat pid)"`) // so the daemon has held neither the output nor the lock

		fails(h, "the hook was killed at its timeout of 1 s", hook("1", "", child+"; wait", ""))
		h.run(`for _ in $(seq 100); do ` + alive + ` || exit 0; sleep 0.1; done; exit 1`)
		fails(h, "the check was killed at its timeout", hook("1", "sleep 600", "true", ""))
	})
}
