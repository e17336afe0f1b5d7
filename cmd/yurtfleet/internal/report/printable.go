package report

import (
	"fmt"
	"strings"
	"unicode"
)

// Printable escapes control characters, so that text from a host cannot control the terminal.
func Printable(text string) string {
	return escapeControls(strings.ReplaceAll(text, "\r\n", "\n"),
		func(r rune) string { return strings.Trim(fmt.Sprintf("%+q", r), "'") })
}

func escapeControls(text string, escape func(rune) string) string {
	var safe strings.Builder
	for _, r := range text {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			safe.WriteString(escape(r))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}
