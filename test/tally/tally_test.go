package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	passes  = `func TestGood(t *testing.T) { t.Log("chatter") };`
	skips   = `func TestRoot(t *testing.T) { t.Log("no package provides chatter"); t.Skip("needs\nroot") };`
	excused = `func TestHub(t *testing.T) { t.Skip("needs files that no package provides") };`
)

// events runs the real go test on source, so that the format is the toolchain's and not our idea of it.
func events(t *testing.T, source string) []byte {
	t.Helper()
	dir := t.TempDir()
	source = `package sample; import ("os"; "testing"); var _, _ = os.Exit, testing.Short;` + source
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module sample\ngo 1.26\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "sample_test.go"), []byte(source), 0o600))
	command := exec.CommandContext(t.Context(), "go", "test", "-json", "-vet=off", "./...")
	command.Dir = dir
	output, err := command.Output()
	require.NotEmpty(t, output, "go test: %v", err)
	return output
}

func TestReport(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for _, c := range []struct {
		name, source, shows, ends string
		strict, succeeds          bool
	}{
		{
			name: "skips are listed with their reasons", source: passes + skips + excused, succeeds: true, shows: "ok    sample",
			ends: "Skipped:\n  sample TestRoot: needs root\n  sample TestHub: needs files that no package provides\n\n1 passed, 0 failed, 2 skipped",
		},
		{name: "strict forbids a skip", source: passes + skips, strict: true, shows: "FAIL  sample TestRoot", ends: "1 passed, 1 failed, 0 skipped"},
		{name: "strict takes the excuse", source: passes + excused, strict: true, succeeds: true, shows: "TestHub", ends: "1 passed, 0 failed, 1 skipped"},
		{name: "failure", source: passes + `func TestBad(t *testing.T) { t.Error("wrong sum") }`, shows: "wrong sum", ends: "1 passed, 1 failed, 0 skipped"},
		{name: "build error", source: `var _ = nowhere`, shows: "undefined: nowhere", ends: "0 passed, 1 failed, 0 skipped"},
		{name: "crash", source: passes + `func TestDies(*testing.T) { println("last words"); os.Exit(3) }`, shows: "last words", ends: "1 passed, 1 failed, 0 skipped"},
		{name: "TestMain fails", source: passes + `func TestMain(m *testing.M) { m.Run(); println("leak"); os.Exit(1) }`, shows: "leak", ends: "1 passed, 1 failed, 0 skipped"},
		{name: "only skips", source: excused, shows: "No test ran", ends: "0 passed, 0 failed, 1 skipped"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var out strings.Builder
			assert.Equal(t, c.succeeds, report(bytes.NewReader(events(t, c.source)), &out, c.strict))
			assert.Contains(t, out.String(), c.shows)
			assert.True(t, strings.HasSuffix(out.String(), c.ends+"\n"), out.String())
			assert.NotContains(t, out.String(), ": chatter", "a passing test's log stays hidden")
		})
	}
}

func TestInputThatEndsEarlyFails(t *testing.T) {
	whole := bytes.TrimSpace(events(t, passes))
	withoutVerdict := whole[:bytes.LastIndexByte(whole, '\n')]
	for want, in := range map[string][]byte{"FAIL  sample (did not finish)": withoutVerdict, "No test ran": nil, "go: no network": []byte("go: no network\n")} {
		var out strings.Builder
		assert.False(t, report(bytes.NewReader(in), &out, false), want)
		assert.Contains(t, out.String(), want)
	}
}
