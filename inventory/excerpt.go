package inventory

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

var (
	// secretKey matches keys whose values may be secret, including misspellings of "password".
	secretKey       = regexp.MustCompile(`(?i)(pas+\w*|pwd?|secret|token|content|\bkey|\bhttps?|\bvalues|\bargs|\bconfig|\brun)["']?\s*[:=]`)
	userAndPassword = regexp.MustCompile(`[^\s/:"'\[{]+:[^\s/].*@`)
	yamlLine        = regexp.MustCompile(`^\s*([-{\["'#]|[^\s:]+\s*:)`)
)

// maskValueAt hides the rest of a line in excerpts, from the first colon after the column.
// It is for unknown keys, which may hold a password.
func (s *source) maskValueAt(line, column int) {
	if s.maskedFrom == nil {
		s.maskedFrom = map[int]int{}
	}
	if earlier, ok := s.maskedFrom[line]; !ok || column < earlier {
		s.maskedFrom[line] = column
	}
}

// excerpt shows the line of a problem, and points at its column.
// It masks what may be secret, as errors end up in CI logs.
func (s *source) excerpt(p problem) string {
	const width = 100
	if p.line < 1 || p.line > len(s.lines) || !yamlLine.MatchString(s.lines[p.line-1]) || s.isBelowSecret(p.line-1) {
		return ""
	}
	shown := []rune(s.masked(p.line))
	caret := min(max(p.column-1, 0), len(shown))
	start := max(0, min(caret-width/2, len(shown)-width))
	text := strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.IsControl(r) {
			return ' '
		}
		return r
	}, string(shown[start:min(len(shown), start+width)]))
	number := fmt.Sprint(p.line)
	excerpt := "\n" + number + " | " + strings.TrimRight(text, " ")
	if p.column > 0 {
		excerpt += fmt.Sprintf("\n%*s | %*s", len(number), "", caret-start+1, "^")
	}
	return excerpt
}

func (s *source) masked(number int) string {
	line := s.lines[number-1]
	end := len(line)
	if found := secretKey.FindStringIndex(line); found != nil {
		end = found[1]
	}
	if column, ok := s.maskedFrom[number]; ok {
		runes := []rune(line)
		start := len(string(runes[:min(column-1, len(runes))]))
		if colon := strings.IndexAny(line[min(start, len(line)):], ":="); colon >= 0 {
			end = min(end, start+colon+1)
		}
	}
	if found := userAndPassword.FindStringIndex(line[:end]); found != nil {
		end = found[0]
	}
	if strings.TrimSpace(line[end:]) == "" {
		return line
	}
	return line[:end] + " " + redacted
}

// isBelowSecret reports whether a line may be part of a secret key's value.
// It checks the line's parents, and also the line before it, in case the indentation is wrong.
func (s *source) isBelowSecret(index int) bool {
	indentOf := func(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }
	indent := indentOf(s.lines[index])
	for i := index - 1; i >= 0 && (indent > 0 || i == index-1); i-- {
		line := strings.TrimRight(s.lines[i], " \t\r|>+-")
		if line == "" || indentOf(line) >= indent && i < index-1 {
			continue
		}
		if found := secretKey.FindStringIndex(line); found != nil && found[1] == len(line) {
			return true
		}
		indent = min(indent, indentOf(line))
	}
	return false
}
