package redact

import "regexp"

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
	text = token.ReplaceAllString(text, "${1}${2}"+Mask)
	text = variable.ReplaceAllString(text, "${1}"+Mask)
	return assignment.ReplaceAllString(text, "${1}"+Mask)
}
