// Package shell quotes values for a host's shell. Every value in a remote command goes through it.
package shell

import "strings"

// Quote returns the words as POSIX sh reads them back unchanged, separated by
// spaces. No word may hold a NUL byte, which no command line can carry.
func Quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}
