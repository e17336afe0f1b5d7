// Package hint gives an error advice on what to do about it.
package hint

import (
	"errors"
	"fmt"
)

// An Error is a failure with advice. Its text has the advice on a line of its own.
type Error struct {
	Err  error
	Hint string
}

func (e Error) Error() string { return e.Err.Error() + "\nhint: " + e.Hint }
func (e Error) Unwrap() error { return e.Err }

// Add returns err with the advice, or nil if err is nil.
func Add(err error, advice string) error {
	if err == nil {
		return nil
	}
	return Error{Err: err, Hint: advice}
}

// Addf is Add with a format.
func Addf(err error, format string, args ...any) error { return Add(err, fmt.Sprintf(format, args...)) }

// Has reports whether err, or any error that it wraps, has advice.
func Has(err error) bool { return errors.As(err, new(Error)) }
