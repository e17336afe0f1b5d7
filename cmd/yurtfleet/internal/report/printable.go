package report

import (
	"fmt"
	"strings"
	"unicode"
)

// Printable spells out the characters with which a host's text could drive a terminal.
func Printable(text string) string {
	return spellOut(strings.ReplaceAll(text, "\r\n", "\n"), func(r rune) string { return strings.Trim(fmt.Sprintf("%+q", r), "'") })
}

func spellOut(text string, spell func(rune) string) string {
	var safe strings.Builder
	for _, r := range text {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			safe.WriteString(spell(r))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}
