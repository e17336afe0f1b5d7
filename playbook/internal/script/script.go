// Package script has one typed function for each entry point of the shell library in templates/scripts.
package script

import (
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/yurtfleet/yurtfleet/internal/shell"
	"github.com/yurtfleet/yurtfleet/templates"
)

// A Line is one call on a host. Only this package makes one.
type Line struct {
	text string
	// puts is the path of the file that it replaces, if that is all that it does.
	puts   string
	isMark bool
}

func (l Line) String() string { return l.text }

// IsZero reports whether the line is unset.
func (l Line) IsZero() bool { return l == Line{} }

// Text is a whole script: the lines, after the functions that they need.
func Text(lines ...Line) string {
	var text []string
	for _, line := range shareWrites(lines) {
		text = append(text, line.text)
	}
	return templates.Script(text...)
}

// Each makes a line for each of the names.
func Each(line func(string) Line, names ...string) []Line {
	lines := make([]Line, len(names))
	for i, name := range names {
		lines[i] = line(name)
	}
	return lines
}

// call quotes the arguments, so they stay text whatever they hold.
func call(function string, args ...string) Line {
	return Line{text: strings.TrimSpace(function + " " + shell.Quote(args...))}
}

func prepend(first string, rest []string) []string { return append([]string{first}, rest...) }

func seconds(d time.Duration) string { return strconv.Itoa(int(d.Seconds())) }

func octal(mode fs.FileMode) string { return fmt.Sprintf("%o", mode) }
