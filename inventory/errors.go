package inventory

import (
	"fmt"
	"strings"
)

// hinted is an error with advice on a line of its own.
func hinted(cause, hint string, hintArgs ...any) error {
	return fmt.Errorf("%s\nhint: %s", cause, fmt.Sprintf(hint, hintArgs...))
}

// abridge lists names, leaving out the tail of a long list.
func abridge(names []string) string {
	const shown = 30
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
