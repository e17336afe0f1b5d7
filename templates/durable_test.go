//go:build linux

package templates_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// traced prints the calls whose order decides what a power cut can lose.
const traced = `exec 7>&2; for tool in sync mv truncate; do eval "$tool() { echo $tool \"\$@\" >&7; command $tool \"\$@\"; }"; done`

func inOrder(calls ...string) *regexp.Regexp {
	return regexp.MustCompile(`(?ms)^` + strings.Join(calls, `$.*^`) + `$`)
}

func TestUndoSyncsBeforeItForgets(t *testing.T) {
	const forget = `truncate [^\n]*/journal`
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		for change, want := range map[string]*regexp.Regexp{
			"put_file d/old 644 x":        inOrder("sync d/old.yurtfleet-new", "mv -f d/old.yurtfleet-new d/old", "sync d", forget),
			"put_file d/new 644 x":        inOrder("sync d", forget),
			"claim_tree d/t; mkdir d/t":   inOrder("sync d", forget),
			"put_block d/old x":           inOrder(`sync \S+/d/old.yurtfleet-new`, `sync \S+/d`, forget),
			"claim_path d/sub; rm -r d/*": inOrder("sync -f d/sub.yurtfleet-new", "sync d", forget),
		} {
			h := newHost(t, tools, "mkdir -p d/sub; echo old >d/old")
			h.run(change)
			assert.Regexp(t, want, h.run(traced, "undo all"), change)
		}
	})
}

func TestCommitSyncsEachFileSystem(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		h := newHost(t, inMountNamespace(t, tools), "mkdir usr")
		calls := h.run("mount -t tmpfs none usr; put_file usr/a 644 ''; put_file usr/b 644 ''; claim_tree never", traced, "commit")
		assert.Regexp(t, inOrder(`sync -f \S+/state`, `sync -f usr/\.`, `mv [^\n]*/journal`), calls)
		assert.Equal(t, 1, strings.Count(calls, "sync -f usr"))
	})
}

// otherSync stands in for the sync of uutils, which flushes the whole machine unless it is given -d or -f.
const otherSync = `sync() { case ${1-} in --version) echo 'sync (uutils coreutils) 0.8.0' ;; -d | -f) ;; *) echo "all for $*" >>"$STATE.flushed" ;; esac; }`

func TestNothingFlushesTheWholeMachine(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		h := newHost(t, tools, "mkdir t; echo old >f")
		h.run(otherSync, "put_file f 644 x; put_block f x; claim_tree t; commit; undo all")
		assert.NoFileExists(t, h.dir+"/state.flushed")
	})
}

func TestLostAndFoundIsNoContent(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		h := newHost(t, tools, "mkdir -p a/lost+found a/old b/lost+found b/old")
		assert.Equal(t, "a/lost+found\nb/lost+found\n", h.run("claim_fresh a; wipe_folder b; ls -d a/* b/*"))
	})
}

func TestOurFolderIsClosedAlsoOnADiskOfItsOwn(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		const mode = `stat -c %a "$STATE"`
		h := newHost(t, inMountNamespace(t, tools), "")
		seen := h.run(`mkdir -p "$STATE"; mount -t tmpfs -o mode=755 disk "$STATE"; mkdir "$STATE/lost+found"`,
			"put_file f 644 x", mode, "undo all; put_file f 644 x; undo all; forget_host", mode, `children "$STATE"; if has_state; then echo state; fi`)
		assert.Equal(t, "700\n755\nlost+found\n", seen)
	})
}

func TestHeldEntriesShareOneWrite(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		h := newHost(t, tools, "")
		calls := h.run(traced, "hold_entries; claim_folder a/b; claim_tree a/t; claim_tree a/t/sub; claim_new f; write_entries")
		assert.Equal(t, 1, strings.Count(calls, "/journal\n"))
		require.Empty(t, h.tree(), "nothing changes before its entry is written")
		h.run("mkdir -p a/b a/t/sub; touch f", "undo all")
		assert.Empty(t, h.tree())
	})
}

func TestFilesThatAreClaimedAheadShareOneWrite(t *testing.T) {
	const puts = "claim_ahead a/b/new a/other ./old top; put_file a/b/new 644 1; put_file a/other 644 2; put_file ./old 644 3; put_file top 644 4"
	checkAll(t, map[string]scenario{
		"all are put":    {before: "echo old >old", change: puts, changed: "mkdir -p a/b; printf 1 >a/b/new; printf 2 >a/other; printf 3 >old; printf 4 >top"},
		"none is put":    {before: "echo old >old", change: "claim_ahead a/new ./old", changed: "mkdir a; echo old >old"},
		"another is put": {change: "claim_ahead ./ab ./b; put_file ./a 644 ''", changed: "touch a"},
	})
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		assert.Equal(t, 1, strings.Count(newHost(t, tools, "").run(traced, puts), "/journal\n"))
	})
}

func TestWhatOthersOverwriteComesBack(t *testing.T) {
	checkAll(t, map[string]scenario{
		"a file in a tree": {
			before: "mkdir t; echo old >t/f; chmod 640 t/f",
			change: "claim_tree t; claim_files t; rm t/f; echo new >t/f; touch t/g", changed: "mkdir t; echo new >t/f; touch t/g",
		},
		"a tree's mode":            {before: "mkdir -m 751 t", change: "claim_tree t; chmod 700 t", changed: "mkdir -m 700 t"},
		"an empty folder":          {before: "mkdir -m 751 d", change: "claim_mode d; rmdir d"},
		"a folder that was a file": {before: "mkdir d; touch d/f", change: "claim_path d; rm -r d; touch d", changed: "touch d"},
	})
}
