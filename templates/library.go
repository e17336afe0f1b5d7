package templates

import (
	"io/fs"
	"regexp"
	"slices"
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
	variables, all := library()
	functions := slices.Clone(all) // each is struck out as it is included
	body := strings.Join(lines, "\n") + "\n"
	var script strings.Builder
	script.WriteString("set -eu\n" + variables)
	var include func(caller string)
	include = func(caller string) {
		for _, name := range word.FindAllString(caller, -1) {
			prefix, isPattern := strings.CutSuffix(name, "$")
			for i, f := range functions {
				if f.text != "" && (f.name == prefix || (isPattern && strings.HasPrefix(f.name, prefix))) {
					functions[i].text = ""
					script.WriteString(f.text)
					include(f.text)
				}
			}
		}
	}
	include(body)
	return script.String() + body
}

type function struct{ name, text string }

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
				functions = append(functions, function{match[1], line})
				inside = match[0]+"\n" == line
			case line != "\n" && line[0] != '#':
				variables += line
			}
		}
	}
	return variables, functions
}
