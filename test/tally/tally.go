package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const (
	// excuse marks the skips that no machine can avoid by installing something.
	excuse = "no package provides"
	// slowSeconds is when a test gets a line of its own, so that a long package shows progress.
	slowSeconds = 5
	module      = "github.com/yurtfleet/yurtfleet/"
)

var (
	logPrefix = regexp.MustCompile(`(?m)^\s+\S+\.go:\d+: `)
	framing   = regexp.MustCompile(`^\s*(=== [A-Z]+ |--- (PASS|FAIL|SKIP): )`)
)

// An event is a line of `go doc test2json`.
type event struct {
	Action, Package, Test, Output string
	Elapsed                       float64
}

// A subject is a test, or with an empty test the package itself.
type subject struct{ pkg, test string }

func (s subject) String() string {
	return strings.TrimSpace(strings.TrimPrefix(s.pkg, module) + " " + s.test)
}

type tally struct {
	out    io.Writer
	strict bool
	// running holds the output of what has started and not ended.
	running map[subject][]string
	passed  int
	failed  []subject
	skipped []string
}

// report reads events until in ends, and tells whether the run was a success.
func report(in io.Reader, out io.Writer, strict bool) bool {
	t := tally{out: out, strict: strict, running: map[subject][]string{}}
	lines := bufio.NewReader(in)
	for {
		line, err := lines.ReadBytes('\n')
		var e event
		if json.Unmarshal(line, &e) == nil {
			t.add(e)
		} else {
			fmt.Fprintf(out, "%s", line)
		}
		if errors.Is(err, io.EOF) {
			return t.sumUp()
		}
		if err != nil {
			t.fail(subject{pkg: "reading the events"}, err.Error())
			return t.sumUp()
		}
	}
}

func (t *tally) add(e event) {
	s := subject{e.Package, e.Test}
	switch e.Action {
	case "build-output":
		fmt.Fprint(t.out, e.Output)
	case "start", "run":
		t.running[s] = nil
	case "output":
		if _, known := t.running[s]; !known { // what a goroutine prints after its test has ended
			s.test = ""
		}
		if !framing.MatchString(e.Output) {
			t.running[s] = append(t.running[s], e.Output)
		}
	case "pass", "fail", "skip":
		if e.Test == "" {
			t.endPackage(s, e)
		} else {
			t.endTest(s, e)
		}
		delete(t.running, s)
	}
}

func (t *tally) endTest(s subject, e event) {
	switch e.Action {
	case "pass":
		t.passed++
		if e.Elapsed >= slowSeconds {
			fmt.Fprintf(t.out, "ok    %s (%.1fs)\n", s, e.Elapsed)
		}
	case "fail":
		t.fail(s, fmt.Sprintf("%.1fs", e.Elapsed))
	case "skip":
		reason := lastMessage(strings.Join(t.running[s], ""))
		if t.strict && !strings.Contains(reason, excuse) {
			t.fail(s, "skipped, which a strict run forbids")
		} else {
			t.skipped = append(t.skipped, fmt.Sprintf("%s: %s", s, reason))
		}
	}
}

func (t *tally) endPackage(s subject, e event) {
	t.failUnfinished(func(other subject) bool { return other.pkg == s.pkg && other != s })
	switch {
	case e.Action == "pass":
		fmt.Fprintf(t.out, "ok    %s (%.1fs)\n", s, e.Elapsed)
	case e.Action == "skip": // it has no tests
	case slices.ContainsFunc(t.failed, func(test subject) bool { return test.pkg == s.pkg }):
		fmt.Fprint(t.out, strings.Join(t.running[s], ""))
	default: // the build, or TestMain
		t.fail(s, "outside any test")
	}
}

// failUnfinished accounts for tests that a timeout, a crash or a signal cut short.
func (t *tally) failUnfinished(among func(subject) bool) {
	byName := func(a, b subject) int { return strings.Compare(a.String(), b.String()) }
	for _, s := range slices.SortedFunc(maps.Keys(t.running), byName) {
		if among(s) {
			t.fail(s, "did not finish")
			delete(t.running, s)
		}
	}
}

func (t *tally) fail(s subject, note string) {
	t.failed = append(t.failed, s)
	fmt.Fprintf(t.out, "FAIL  %s (%s)\n%s", s, note, strings.Join(t.running[s], ""))
}

// lastMessage is what a test logged last, on one line. For a skipped test that is the reason.
func lastMessage(output string) string {
	messages := logPrefix.Split(output, -1)
	return cmp.Or(strings.Join(strings.Fields(messages[len(messages)-1]), " "), "no reason given")
}

func (t *tally) sumUp() bool {
	t.failUnfinished(func(subject) bool { return true })
	list(t.out, "Failed", t.failed)
	list(t.out, "Skipped", t.skipped)
	if t.passed+len(t.failed) == 0 {
		fmt.Fprintln(t.out, "\nNo test ran.")
	}
	fmt.Fprintf(t.out, "\n%d passed, %d failed, %d skipped\n", t.passed, len(t.failed), len(t.skipped))
	return t.passed > 0 && len(t.failed) == 0
}

func list[T any](out io.Writer, title string, items []T) {
	if len(items) > 0 {
		fmt.Fprintf(out, "\n%s:\n", title)
	}
	for _, item := range items {
		fmt.Fprintf(out, "  %v\n", item)
	}
}
