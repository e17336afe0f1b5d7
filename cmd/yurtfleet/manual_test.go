package main

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/shlex"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newRoot() *cobra.Command {
	return rootCommand(&app{stdout: &checkedWriter{Writer: io.Discard}, stderr: io.Discard})
}

func withDescendants(command *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{command}
	for _, child := range command.Commands() {
		all = append(all, withDescendants(child)...)
	}
	return all
}

// pages are by path.
func pages(t *testing.T, patterns ...string) map[string]string {
	texts := map[string]string{}
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(filepath.Join("../..", pattern))
		require.NotEmpty(t, paths, pattern)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			texts[path] = string(text)
		}
	}
	return texts
}

func manual(t *testing.T) map[string]string {
	return pages(t, "README.md", "CHANGELOG.md", "docs/*.md")
}

var (
	// A call starts a line of a script, a span of code, or a part of a pipeline.
	call        = regexp.MustCompile("(?m)(?:^ *(?:\\$ |- |run: |in_lab )?|`|\\| |-- (?:bin/)?)yurtfleet ([a-z][^\n`|>;#]*)")
	fencedBlock = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")
	codeSpan    = regexp.MustCompile("`[^`\n]+`")
)

// checkCalls parses each command line in the text, and runs none.
func checkCalls(t *testing.T, place, text string) (count int) {
	for _, found := range call.FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", ""), -1) {
		line, _, _ := strings.Cut(found[1], " -- ")
		words, err := shlex.Split(line)
		require.NoError(t, err, "%s: %s", place, line)
		command, rest, err := newRoot().Find(words)
		if err == nil {
			command.InitDefaultHelpFlag()
			err = command.ParseFlags(rest)
		}
		if err == nil && command.Flags().NArg() > 0 {
			err = command.ValidateArgs(command.Flags().Args())
		}
		assert.NoError(t, err, "%s: yurtfleet %s", place, line)
		count++
	}
	return count
}

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	for _, command := range withDescendants(newRoot()) {
		assert.Contains(t, command.Example, command.CommandPath())
		assert.Positive(t, checkCalls(t, command.CommandPath(), command.Example), command.CommandPath())
	}
}

func TestTheManualsCommandsParse(t *testing.T) {
	var calls int
	for path, text := range pages(t, "examples/ci/*") {
		calls += checkCalls(t, path, text)
	}
	for path, text := range manual(t) {
		calls += checkCalls(t, path, strings.Join(codeSpan.FindAllString(fencedBlock.ReplaceAllString(text, ""), -1), "\n"))
		for _, block := range fencedBlock.FindAllStringSubmatch(text, -1) {
			if block[1] == "sh" || block[1] == "console" {
				calls += checkCalls(t, path, block[2])
			}
		}
	}
	assert.Greater(t, calls, 50)
}

func TestTheManualHasEveryCommandAndFlag(t *testing.T) {
	var all string
	for _, text := range manual(t) {
		all += text
	}
	for _, command := range withDescendants(newRoot()) {
		name := strings.TrimPrefix(command.CommandPath(), "yurtfleet ")
		if strings.HasPrefix(name, "completion ") { // cobra's
			continue
		}
		assert.True(t, strings.Contains(all, "`"+name) || strings.Contains(all, command.CommandPath()), "the manual lacks %s", name)
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			assert.True(t, regexp.MustCompile(`--`+flag.Name+`[^\w-]`).MatchString(all), "the manual lacks --%s of %s", flag.Name, name)
		})
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	texts := manual(t)
	for path, text := range texts {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`).FindAllStringSubmatch(fencedBlock.ReplaceAllString(text, ""), -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			assert.False(t, isMissing(target), "%s: %s", path, link[0])
			assert.True(t, link[2] == "" || slices.Contains(anchors(texts[target]), link[2]), "%s: %s", path, link[0])
		}
		if name := strings.TrimPrefix(filepath.ToSlash(path), "../../"); name != "README.md" {
			assert.Contains(t, texts[filepath.FromSlash("../../README.md")], "("+name+")")
		}
	}
}

func anchors(text string) (all []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(text, -1) {
		all = append(all, strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return all
}

func TestManPages(t *testing.T) {
	folder := t.TempDir()
	require.Equal(t, ran{}, yurtfleet(t.Context(), t, "", "man", folder))
	page, err := os.ReadFile(filepath.Join(folder, "yurtfleet-inventory-import.1"))
	require.NoError(t, err)
	assert.Regexp(t, `(?s)--default-role.*\.SH EXAMPLE`, string(page))
}
