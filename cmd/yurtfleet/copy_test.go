//go:build unix

package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/test/sshd"
)

func TestCopy(t *testing.T) {
	up := sshd.Start(t)
	inventory, folder := fleet(t, [4]*sshd.Server{up, up, up, nil}), t.TempDir()
	source := write(t, "a file", "content")
	require.NoError(t, os.Chmod(source, 0o751))
	run := func(flags, source, destination string) ran {
		return yurtfleet(t.Context(), t, "", append(strings.Fields("copy -o json "+flags), "-i", inventory, source, destination)...)
	}

	for _, step := range []struct {
		flags, destination, name, results string
		mode                              fs.FileMode
	}{
		{"", "/named", "named", "m=changed", 0o751},
		{"", "/named", "named", "m=ok", 0o751},
		{"--mode 4700", "/named", "named", "m=changed", 0o700 | fs.ModeSetuid},
		{"--mode 0000", "/named", "named", "m=changed", 0},
		{"--mode 0", "/named", "named", "m=ok", 0},
		{"", "", "a file", "m=changed", 0o751},
		{"", "/", "a file", "m=ok", 0o751},
	} {
		r := run("--host m "+step.flags, source, folder+step.destination)
		assert.Equal(t, 0, r.status, r)
		assert.Equal(t, step.results, r.results(t), step)
		info, err := os.Stat(filepath.Join(folder, step.name))
		require.NoError(t, err)
		assert.Equal(t, step.mode, info.Mode(), step)
	}
	content, err := os.ReadFile(filepath.Join(folder, "a file"))
	require.NoError(t, err)
	assert.Equal(t, "content", string(content))

	r := run("", source, folder)
	assert.Equal(t, 3, r.status)
	assert.Equal(t, "m=ok c=ok e1=ok e2=unreachable", r.results(t))

	r = run("--host m", source, folder+"/missing/")
	assert.Equal(t, 1, r.status)
	assert.Equal(t, "m=failed", r.results(t))
	assert.Contains(t, r.stdout, "does not exist")
}

func TestCopyRefusesBadInputBeforeItConnects(t *testing.T) {
	up := sshd.Start(t)
	inventory, source, target := fleet(t, [4]*sshd.Server{up, up, up, up}), write(t, "file", ""), filepath.Join(t.TempDir(), "file")
	for _, c := range []struct {
		want string
		args []string
	}{
		{"no such file", []string{source + "x", target}},
		{"not a regular file", []string{t.TempDir(), target}},
		{"destination is empty", []string{source, ""}},
		{"2 arg", []string{source}},
		{"octal", []string{"--mode", "888", source, target}},
		{"octal", []string{"--mode", "10000", source, target}},
		{"octal", []string{"--mode", "u+x", source, target}},
		{"octal", []string{"--mode", "", source, target}},
	} {
		r := yurtfleet(t.Context(), t, "", append([]string{"copy", "-i", inventory}, c.args...)...)
		assert.Equal(t, 2, r.status, c)
		assert.Contains(t, r.stderr, c.want)
	}
	assert.NotContains(t, up.Log(), "Connection from")
}
