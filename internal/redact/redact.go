// Package redact keeps known secrets out of everything that is shown.
package redact

import (
	"bytes"
	"io"
	"strconv"
	"strings"
	"sync"
)

// Mask replaces a secret.
const Mask = "***"

// A Redactor masks the secrets that were added to it. The zero value is ready, and safe for concurrent use.
type Redactor struct {
	mutex   sync.RWMutex
	secrets *secretSet // nil while there are none
}

// Add registers secrets, each also in the escaped form that %q prints.
func (r *Redactor) Add(secrets ...string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, secret := range secrets {
		if secret = strings.TrimSpace(secret); secret == "" {
			continue
		}
		if r.secrets == nil {
			r.secrets = &secretSet{}
		}
		if r.secrets.add(secret) {
			quoted := strconv.Quote(secret)
			r.secrets.add(quoted[1 : len(quoted)-1])
		}
	}
}

// Bytes masks every secret in text. Secrets that overlap become one mask, so that no piece shows.
func (r *Redactor) Bytes(text []byte) []byte {
	var shown bytes.Buffer
	w := Writer{redactor: r, to: &shown}
	_, _ = w.pass(text, true) // into memory
	return shown.Bytes()
}

// Writer returns a Writer that passes the masked text on to another.
func (r *Redactor) Writer(to io.Writer) *Writer { return &Writer{redactor: r, to: to} }

// next is secretSet.next, with the lock.
func (r *Redactor) next(text []byte, isEnd bool) (start, length int) {
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	if r.secrets == nil {
		return len(text), 0
	}
	return r.secrets.next(text, isEnd)
}

// String is Bytes for a string.
func (r *Redactor) String(text string) string { return string(r.Bytes([]byte(text))) }

// Error returns err with its whole message masked, hint included. errors.Is and errors.As see through it.
func (r *Redactor) Error(err error) error {
	if err == nil {
		return nil
	}
	return maskedError{message: r.String(err.Error()), cause: err}
}

type maskedError struct {
	message string
	cause   error
}

func (e maskedError) Error() string { return e.message }

func (e maskedError) Unwrap() error { return e.cause }
