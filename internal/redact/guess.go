package redact

import (
	"regexp"
	"slices"
	"strings"
)

var (
	assignment = regexp.MustCompile(`(?i)((?:password|passwd|passphrase|secret|token|auth|authorization|credentials?|psk|key-data|(?:api|access|secret|private)[_-]?key)["']?[ \t]*[:=][ \t]*)\S[^\n]*`)
	// variable matches a pod's environment variable, whose name and value are on two lines.
	variable = regexp.MustCompile(`(?i)(name: \S*(?:password|passwd|secret|token|key|credentials?)\S*\n[ \t]*value: )[^\n]*`)
	urlLogin = regexp.MustCompile(`(://[^\s/:@]*:)[^\s/]*@`)
	// token is a bootstrap token's secret half, or a JSON web token's signature.
	token      = regexp.MustCompile(`\b([a-z0-9]{6}\.)[a-z0-9]{16}\b|\b(eyJ[\w-]+\.[\w-]+\.)[\w-]+`)
	privateKey = regexp.MustCompile(`(?s)(-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----).*?(-----END [A-Z0-9 ]*-----|\z)`)
)

// Guess is like String, but also masks whatever looks like a secret. It is for a file from a host, which may hold
// secrets that the run does not know, such as an old password.
func (r *Redactor) Guess(text string) string {
	text = privateKey.ReplaceAllString(r.String(text), "$1"+Mask+"$2")
	text = urlLogin.ReplaceAllString(text, "${1}"+Mask+"@")
	text = replaceInLines(text, mayHoldToken, token, "${1}${2}"+Mask)
	if strings.Contains(foldCase(text), "value: ") {
		text = variable.ReplaceAllString(text, "${1}"+Mask)
	}
	return replaceInLines(text, mayHoldAssignment, assignment, "${1}"+Mask)
}

// replaceInLines tries a pattern only on the lines that pass a cheap test, since one without a fixed start reads few megabytes a second.
func replaceInLines(text string, mayMatch func(line string) bool, pattern *regexp.Regexp, replacement string) string {
	var replaced strings.Builder
	replaced.Grow(len(text))
	for line := range strings.Lines(text) {
		if mayMatch(line) {
			line = pattern.ReplaceAllString(line, replacement)
		}
		replaced.WriteString(line)
	}
	return replaced.String()
}

func mayHoldToken(line string) bool {
	const secretLength = 16
	for part := range strings.SplitSeq(line, ".") {
		if len(part) >= secretLength && !strings.ContainsFunc(part[:secretLength], func(r rune) bool { return !isLowerOrDigit(r) }) {
			return true
		}
	}
	return strings.Contains(line, "eyJ")
}

func isLowerOrDigit(r rune) bool { return 'a' <= r && r <= 'z' || '0' <= r && r <= '9' }

// mayHoldAssignment looks for a part of each of the pattern's words.
func mayHoldAssignment(line string) bool {
	line = foldCase(line)
	return slices.ContainsFunc([]string{"pass", "secret", "token", "auth", "credential", "psk", "key"},
		func(part string) bool { return strings.Contains(line, part) })
}

// foldCase is as (?i) has it, for which the long s is an s.
func foldCase(text string) string { return strings.ReplaceAll(strings.ToLower(text), "ſ", "s") }
