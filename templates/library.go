package templates

import (
	"io/fs"
	"regexp"
	"strings"
	"sync"
)

var (
	definition = regexp.MustCompile(`^(\w+)\(\) [{(]`)
	// word takes a trailing $ along: undo_$kind may call any function that starts with undo_.
	word = regexp.MustCompile(`\w+\$?`)
)

// Script returns a POSIX sh script that runs the given lines, stopping at the
// first that fails. Of the library it has only the functions that they can
// reach, since it crosses the host's link each time.
func Script(lines ...string) string {
	variables, functions := library()
	body := strings.Join(lines, "\n") + "\n"
	var script strings.Builder
	script.WriteString("set -eu\n" + variables)
	included := make([]bool, len(functions))
	var include func(callees []int)
	include = func(callees []int) {
		for _, i := range callees {
			if !included[i] {
				included[i] = true
				script.WriteString(functions[i].text)
				include(functions[i].callees)
			}
		}
	}
	include(calleesOf(body, functions))
	return script.String() + body
}

type function struct {
	name, text string
	callees    []int
}

// calleesOf returns the indexes of the functions that the text may call.
func calleesOf(text string, functions []function) (callees []int) {
	seen := map[string]bool{} // a text may hold whole files
	for _, name := range word.FindAllString(text, -1) {
		if seen[name] {
			continue
		}
		seen[name] = true
		prefix, isPattern := strings.CutSuffix(name, "$")
		for i, f := range functions {
			if f.name == prefix || (isPattern && strings.HasPrefix(f.name, prefix)) {
				callees = append(callees, i)
			}
		}
	}
	return callees
}

var library = sync.OnceValues(parseLibrary) //nolint:gochecknoglobals // parsed once from embedded files, and never changed

// parseLibrary reads the scripts. A function starts in the first column, and is one
// line or ends in the first column too.
func parseLibrary() (variables string, functions []function) {
	names, err := fs.Glob(files, "scripts/*.sh")
	must(err)
	for _, name := range names {
		inside := false
		for line := range strings.Lines(read(name)) {
			match := definition.FindStringSubmatch(line)
			switch {
			case inside:
				functions[len(functions)-1].text += line
				inside = line[0] != '}' && line[0] != ')'
			case match != nil:
				functions = append(functions, function{name: match[1], text: line})
				inside = match[0]+"\n" == line
			case line != "\n" && line[0] != '#':
				variables += line
			}
		}
	}
	for i, f := range functions {
		functions[i].callees = calleesOf(f.text, functions)
	}
	return variables, functions
}
