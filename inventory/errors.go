package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

var errNoHosts = hinted("the inventory lists no hosts", "the smallest one is hosts: {master: [10.0.0.10]}")

// source is the file being read, with the problems found so far.
type source struct {
	name, dir string
	lines     []string
	// maskedFrom maps a line to the column of its first unknown key.
	maskedFrom map[int]int
	problems   []problem
	truncated  bool
}

type problem struct {
	line, column int // the column is 0 where only the line is known
	cause, hint  string
}

// report records a problem. Add context to err only with withPrefix, or it is lost here.
func (s *source) report(line, column int, err error) {
	p := problem{line: line, column: column, cause: err.Error()}
	if hinted, ok := errors.AsType[hint.Error](err); ok {
		p.cause, p.hint = hinted.Err.Error(), hinted.Hint
	}
	switch {
	case slices.Contains(s.problems, p): // a mistake in an anchor is found again for each alias
	case len(s.problems) == maxProblems:
		s.truncated = true
	default:
		s.problems = append(s.problems, p)
	}
}

func (s *source) err() error {
	slices.SortStableFunc(s.problems, func(a, b problem) int {
		return cmp.Or(cmp.Compare(a.line, b.line), cmp.Compare(a.column, b.column))
	})
	var errs []error
	for _, p := range s.problems {
		place := fmt.Sprintf("%s:%d", s.name, p.line)
		if p.column > 0 {
			place += fmt.Sprintf(":%d", p.column)
		}
		err := fmt.Errorf("%s: %s%s", place, p.cause, s.excerpt(p))
		if p.hint != "" {
			err = hint.Add(err, p.hint)
		}
		errs = append(errs, err)
	}
	if s.truncated {
		errs = append(errs, fmt.Errorf("%s: more problems follow these %d", s.name, maxProblems))
	}
	return errors.Join(errs...)
}

// hinted returns an error with a hint.
func hinted(cause, format string, args ...any) error {
	return hint.Addf(errors.New(cause), format, args...)
}

// invalid returns the error "TEXT is not WANTED", with a hint.
func invalid(text, wanted, format string, args ...any) error {
	return hint.Addf(fmt.Errorf("%.100q is not %s", text, wanted), format, args...)
}

// withPrefix puts prefix before the cause of err, and keeps its hint separate. It returns nil for nil.
func withPrefix(prefix string, err error) error {
	if err == nil {
		return nil
	}
	if hinted, ok := errors.AsType[hint.Error](err); ok {
		return hint.Add(fmt.Errorf("%s: %w", prefix, hinted.Err), hinted.Hint)
	}
	return fmt.Errorf("%s: %w", prefix, err)
}

// closestName finds the name that word is probably a typo of.
func closestName(word string, names []string) (best string, found bool) {
	limit := min(3, 1+len(word)/4)
	for _, name := range names {
		if len(word) > len(name)+limit {
			continue
		}
		if d := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(name)); d <= limit {
			best, found, limit = name, true, d-1
		}
	}
	return best, found
}

// joinTruncated joins the first 30 names with commas, and counts the rest.
func joinTruncated(names []string) string {
	const shown = 30
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
