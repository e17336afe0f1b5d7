//go:build unix

package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/internal/shell"
	"github.com/yurtfleet/yurtfleet/test/sshd"
)

func TestExec(t *testing.T) {
	up := sshd.Start(t, sshd.Config("Banner "+write(t, "banner", "authorised use only\n")))
	all := fleet(t, [4]*sshd.Server{up, up, up, up})
	exec := func(t *testing.T, flags, script string) ran {
		return yurtfleet(t.Context(), t, "", append(append([]string{"exec", "-i", all}, strings.Fields(flags)...), "--", script)...)
	}

	t.Run("text keeps the streams apart", func(t *testing.T) {
		assert.Equal(t, ran{0, "m | one\nm | two\n", "m | oops\n"}, exec(t, "--host m", `printf 'one\ntwo'; echo oops >&2`))
		assert.Equal(t, ran{1, "", "error: m: exec: exit status 7\n"}, exec(t, "--host m", "exit 7"))
	})
	t.Run("words are joined", func(t *testing.T) {
		assert.Equal(t, ran{0, "m | -v B\n", ""}, yurtfleet(t.Context(), t, "", "exec", "-i", all, "--host", "m", "--", "echo", "-v", "b", "|", "tr b B"))
	})
	t.Run("control characters do not reach the terminal", func(t *testing.T) {
		assert.Equal(t, ran{0, `m | \x1b[2J\r!` + "\n", `m | \a` + "\n"}, exec(t, "--host m", `printf '\033[2J\r!'; printf '\a' >&2`))
	})
	t.Run("nor do they in json", func(t *testing.T) {
		r := exec(t, "--host m -o json", `printf '\302\2332J\177'`)
		assert.Contains(t, r.stdout, `"stdout":"\u009b2J\u007f"`)
	})
	t.Run("json has the command's own bytes", func(t *testing.T) {
		r := exec(t, "--host e1 -o json", `printf '\033a\r\n'; printf b >&2; exit 7`)
		assert.Equal(t, 1, r.status)
		assert.Empty(t, r.stderr)
		assert.Equal(t, []map[string]any{{
			"name": "e1", "address": "e1", "role": "edge", "pool": "shop", "result": "failed", "step": "exec",
			"error": "exit status 7", "exitCode": 7.0, "stdout": "\x1ba\r\n", "stderr": "b",
		}}, r.hosts(t))
	})
	for flags, want := range map[string]string{
		"":                         "m=ok c=ok e1=ok e2=ok",
		"-g cloud,master":          "m=ok c=ok",
		"-g pool:shop --host *2":   "e2=ok",
		"--host e1 --host m":       "m=ok e1=ok",
		"--exclude e* --exclude m": "c=ok",
	} {
		t.Run("selects "+flags, func(t *testing.T) {
			log := filepath.Join(t.TempDir(), "log")
			assert.Equal(t, want, exec(t, flags+" -o json", "echo >>"+shell.Quote(log)).results(t))
			runPlay, err := os.ReadFile(log)
			require.NoError(t, err)
			assert.Len(t, runPlay, len(strings.Fields(want)))
		})
	}
	t.Run("concurrency 1 is one at a time", func(t *testing.T) {
		lock := shell.Quote(filepath.Join(t.TempDir(), "lock"))
		r := exec(t, "--concurrency 1", "mkdir "+lock+" && sleep 0.3 && rmdir "+lock)
		assert.Equal(t, 0, r.status, r)
	})
	t.Run("concurrency 4 is all at once", func(t *testing.T) {
		log := shell.Quote(filepath.Join(t.TempDir(), "log"))
		r := exec(t, "--concurrency 4 --timeout 1m", "echo >>"+log+"; while [ $(wc -l <"+log+") -lt 4 ]; do sleep 0.05; done")
		assert.Equal(t, 0, r.status, r)
	})
	t.Run("timeout", func(t *testing.T) {
		r := exec(t, "--timeout 300ms --concurrency 1 -o json", "sleep 30")
		assert.Equal(t, 1, r.status)
		assert.Contains(t, r.stdout, "the --timeout of 300ms ran out")
		assert.Contains(t, r.results(t), "c=skipped e1=skipped e2=skipped")
	})
	t.Run("interrupt", func(t *testing.T) {
		begun := filepath.Join(t.TempDir(), "begun")
		require.NoError(t, syscall.Mkfifo(begun, 0o600))
		ctx, cancel := context.WithCancelCause(t.Context())
		go func() {
			_, _ = os.ReadFile(begun) // only to wait for the command
			cancel(errInterrupted)
		}()
		r := yurtfleet(ctx, t, "", "exec", "-i", all, "--concurrency", "1", "-o", "json", "--", "echo >"+shell.Quote(begun)+"; sleep 30")
		assert.Equal(t, 130, r.status)
		assert.Equal(t, "m=failed c=skipped e1=skipped e2=skipped", r.results(t))
	})
}

func TestExecWithHostsSwitchedOff(t *testing.T) {
	up := sshd.Start(t)
	noEdge, noMaster := fleet(t, [4]*sshd.Server{up, up, nil, nil}), fleet(t, [4]*sshd.Server{nil, up, up, up})
	const edgeOff = "m=ok c=ok e1=unreachable e2=unreachable"
	for _, c := range []struct {
		inventory, allow, script string
		status                   int
		results                  string
	}{
		{noEdge, "0", "true", 3, edgeOff},
		{noEdge, "1", "true", 3, edgeOff},
		{noEdge, "2", "true", 0, edgeOff},
		{noEdge, "66%", "true", 3, edgeOff},
		{noEdge, "67%", "true", 0, edgeOff},
		{noEdge, "0", "false", 1, "m=failed c=failed e1=unreachable e2=unreachable"},
		{noMaster, "100%", "true", 1, "m=unreachable c=ok e1=ok e2=ok"},
	} {
		r := yurtfleet(t.Context(), t, "", "exec", "-i", c.inventory, "-o", "json", "--allow-unreachable", c.allow, "--", c.script)
		assert.Equal(t, c.status, r.status, c)
		assert.Equal(t, c.results, r.results(t), c)
	}
}
