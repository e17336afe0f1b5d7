//go:build linux

package templates_test

import (
	"flag"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/yurtfleet/yurtfleet/internal/shell"
)

func TestUndoAll(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	const block = `# BEGIN yurtfleet\nours\n# END yurtfleet\n`
	scenarios := map[string]scenario{
		"a new file and its folders": {
			change: "put_file a/b/f 600 new", changed: "mkdir -p a/b; printf new >a/b/f; chmod 600 a/b/f",
		},
		"content and mode": {
			before: "echo old >f; chmod 750 f", change: "put_file f 644 one; commit; put_file f 644 two", changed: "printf two >f",
		},
		"a folder that the user has filled since": {
			change: "put_file a/f 644 ''; touch a/theirs", changed: "mkdir a; touch a/f a/theirs", undone: "mkdir a; touch a/theirs",
		},
		"replaced symlinks": {
			before: "echo old >f; ln -s f live; ln -s nowhere dead",
			change: "put_file live 644 ''; put_file dead 644 ''", changed: "echo old >f; touch live dead",
		},
		"new symlinks leave what is there": {
			before: "ln -s nowhere old", change: "put_symlink old x; put_symlink new x", changed: "ln -s nowhere old; ln -s x new",
		},
		"a folder put out of the way": {
			before: "mkdir -p d/sub; chmod 700 d/sub; echo old >d/sub/f", change: "claim_fresh d; mkdir -p d; touch d/new", changed: "mkdir d; touch d/new",
		},
		"a new tree": {
			before: "mkdir keep; touch keep/f",
			change: "claim_tree a/t; mkdir a/t; ln -s ../../keep a/t/l", changed: "mkdir -p keep a/t; touch keep/f; ln -s ../../keep a/t/l",
		},
		"a tree keeps what it held": {
			before: "mkdir t; touch t/old t/.old",
			change: "claim_tree t; touch t/ol t/.new t/..new", changed: "mkdir t; touch t/old t/.old t/ol t/.new t/..new",
		},
		"a block is replaced": {
			before: "echo a >f; chmod 640 f", change: "put_block f first; commit; put_block f ours", changed: `printf 'a\n` + block + `' >f; chmod 640 f`,
		},
		"a block leaves later edits": {
			before: "echo a >f", change: "put_block f ours; echo b >>f", changed: `printf 'a\n` + block + `b\n' >f`, undone: `printf 'a\nb\n' >f`,
		},
	}
	for _, name := range []string{"a b", " a ", "it's", `"q"`, `a\nb`, "$(touch x)", "`touch x`", "*", "[a]", "-n", "%s"} {
		file, child := shell.Quote("./"+name), shell.Quote("t/"+name)
		scenarios["the name "+name] = scenario{
			before:  "mkdir t; touch a " + child + "; echo old >" + file,
			change:  "claim_tree t; touch t/a; put_file " + file + " 644 " + shell.Quote(name) + "; commit",
			changed: "mkdir t; touch a t/a " + child + "; printf %s " + shell.Quote(name) + " >" + file,
		}
	}
	checkAll(t, scenarios)
}

func TestBlockKeepsTheUsersLines(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		for before, want := range map[string]string{
			"no final newline":               "no final newline\n",
			"a\n# BEGIN yurtfleet\nno end\n": "a\nno end\n",
		} {
			h := newHost(t, tools, "printf %s "+shell.Quote(before)+" >f")
			assert.Equal(t, want+"# BEGIN yurtfleet\nx\ny\n# END yurtfleet\nx\ny\n", h.run("put_block f 'x\ny'", "cat f", "read_block f"))
		}
	})
}

func TestUndoScopes(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		for script, left := range map[string]string{
			"begin two; undo step":            "committed open",
			"begin two; undo step; undo step": "committed open",
			"begin other; undo step":          "committed last open",
			"undo open; undo open":            "committed",
			"commit; begin two; undo step":    "committed last open",
			"commit; undo open":               "committed last open",
			"undo all":                        "",
		} {
			h := newHost(t, tools, "put_file committed 644 ''; commit; put_file open 644 ''; begin two; put_file last 644 ''")
			h.run(script)
			assert.Equal(t, left, strings.Join(slices.Sorted(maps.Keys(h.tree())), " "), script)
		}
		h := newHost(t, tools, "echo original >f; put_file f 644 committed; commit; put_file f 644 open")
		assert.Equal(t, "committed", h.run("undo open; cat f"))
	})
}

func TestCommitKeepsFirstStatesAndLastMarks(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		h := newHost(t, tools, "put_file f 644 a; mark k 1; commit; begin two; put_file f 644 b; mark k 2; commit")
		assert.Equal(t, "format\t2\npath\tf\t-\tone\nmark\tk\t2\ttwo\ncommit\n", h.run(`cat "$JOURNAL"`))
		assert.Empty(t, h.run(`ls "$SAVED"`), "the copy of our own first version")
	})
}

func TestUndoStopsAtAnUnknownEntry(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		h := newHost(t, tools, "record novelty x -")
		output, err := h.try("undo all")
		require.Error(t, err)
		assert.Contains(t, output, "unknown kind: novelty")
		assert.Contains(t, h.run(`cat "$JOURNAL"`), "novelty")
	})
}

func TestAnyChangesCanBeUndone(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "20", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			require.NoError(t, f.Value.Set(value))
		}
	}
	file := rapid.SampledFrom([]string{"f", "link", "new", "d/f", "d/new", "d/sub/f", "n/n/f"})
	folder := rapid.SampledFrom([]string{"d", "d/sub", "n", "n/n"})
	each := func(names *rapid.Generator[string], script string) *rapid.Generator[string] {
		return rapid.Map(names, func(name string) string { return strings.ReplaceAll(script, "@", name) })
	}
	change := rapid.OneOf(
		each(file, "put_file @ 600 @"), each(file, "put_symlink @ nowhere"), each(file, "claim_path @; rm -f @"),
		each(folder, "claim_fresh @"), each(folder, "claim_tree @; mkdir -p @; touch @/made"), each(file, "put_block shared @"),
		rapid.SampledFrom([]string{"commit", "commit", "begin two", "undo step", "undo open"}),
	)
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		rapid.Check(t, func(t *rapid.T) {
			h := newHost(t, tools, "mkdir -p d/sub; chmod 750 d; for f in f d/f d/sub/f shared; do echo $f >$f; done; ln -s f link")
			before := h.tree()
			h.run(rapid.SliceOfN(change, 3, 10).Draw(t, "changes")...)
			h.run("undo all")
			require.Equal(t, before, h.tree())
		})
	})
}

func TestUndoSparesMountedVolumes(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		tools = inMountNamespace(t, tools)
		for _, c := range [][2]string{{"t", "t/pod/v"}, {"t t", "t t/my pod/v 1"}, {"t", `t/a\b`}, {"link/t", "real/t/v"}, {"real", "real/v"}} {
			h := newHost(t, tools, "mkdir volume real; echo precious >volume/data; ln -s real link")
			before, point := h.tree(), shell.Quote(c[1])
			h.run("claim_tree "+shell.Quote(c[0]), "mkdir -p "+point, "mount -o bind volume "+point, "test -f "+point+"/data", "undo all")
			assert.Equal(t, before, h.tree(), c)
		}
	})
}
