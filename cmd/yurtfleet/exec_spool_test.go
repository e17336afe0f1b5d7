//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/test/sshd"
)

// Two hosts print more than is kept in memory, in lines whose length is prime, so that a secret lies across every kind of boundary.
func TestOutputThatGoesThroughTheSpool(t *testing.T) {
	const line, lines = "the password is s3cret-pass.\n", 800_000
	inventory := fmt.Sprintf("ssh: {config: %q, sudoPassword: s3cret-pass}\nhosts: {edge: [a, b]}", write(t, "ssh_config", sshd.Start(t).SSHConfig("*")))
	script := fmt.Sprintf("say() { yes '%s' | head -n %d; }; say; say >&2", strings.TrimSpace(line), lines/2)
	masked := func(prefix string) string { return strings.Repeat(prefix+"the password is ***.\n", lines/2) }
	folder := t.TempDir()
	exec := func(flags ...string) ran {
		return yurtfleet(t.Context(), t, inventory, append(append([]string{"exec", "-i", "-"}, flags...), "--", script)...)
	}
	t.Setenv("TMPDIR", folder)

	text := exec()
	require.Zero(t, text.status)
	for _, stream := range []string{text.stdout, text.stderr} {
		isWhole := stream == masked("a | ")+masked("b | ") || stream == masked("b | ")+masked("a | ")
		assert.True(t, isWhole, "each host's output is in one piece")
	}
	isFolded := exec("--fold") == ran{0, "2 hosts (a, b):\n" + masked("  "), "2 hosts (a, b), on stderr:\n" + masked("  ")}
	assert.True(t, isFolded)
	hosts := exec("-o", "json").hosts(t)
	require.Len(t, hosts, 2)
	for _, host := range hosts {
		assert.True(t, host["stdout"] == masked("") && host["stderr"] == masked(""), host["name"])
	}
	left, err := os.ReadDir(folder)
	require.NoError(t, err)
	assert.Empty(t, left)

	t.Setenv("TMPDIR", filepath.Join(folder, "missing"))
	failed := exec("-o", "json")
	assert.Equal(t, 1, failed.status)
	assert.Regexp(t, `"error":"the command exited with status 0, but the workstation could not keep all of its output: open .*missing.*hint: set TMPDIR`,
		strings.ReplaceAll(failed.stdout, `the password is ***.\n`, ""))
	script = "echo little"
	assert.Zero(t, exec().status, "a usual run needs no file")
}
