// Package redact keeps known secrets out of everything that is shown.
package redact

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Mask replaces a secret.
const Mask = "***"

// A Redactor masks the secrets that were added to it. The zero value is ready, and safe for concurrent use.
type Redactor struct {
	mutex   sync.RWMutex
	secrets map[string]bool
}

// Add registers secrets, each also in the escaped form that %q prints.
func (r *Redactor) Add(secrets ...string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.secrets == nil {
		r.secrets = map[string]bool{}
	}
	for _, secret := range secrets {
		if secret = strings.TrimSpace(secret); secret != "" && !r.secrets[secret] {
			quoted := strconv.Quote(secret)
			r.secrets[secret], r.secrets[quoted[1:len(quoted)-1]] = true, true
		}
	}
}

// Bytes masks every secret in text. Secrets that overlap become one mask, so that no piece shows.
func (r *Redactor) Bytes(text []byte) []byte {
	hidden := r.find(text)
	if hidden == nil {
		return text
	}
	var shown []byte
	for i, b := range text {
		switch {
		case !hidden[i]:
			shown = append(shown, b)
		case i == 0 || !hidden[i-1]:
			shown = append(shown, Mask...)
		}
	}
	return slices.Clip(shown)
}

func (r *Redactor) find(text []byte) (hidden []bool) {
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	for secret := range r.secrets {
		for start := 0; ; start++ {
			i := bytes.Index(text[start:], []byte(secret))
			if i < 0 {
				break
			}
			start += i
			if hidden == nil {
				hidden = make([]bool, len(text))
			}
			for j := range len(secret) {
				hidden[start+j] = true
			}
		}
	}
	return hidden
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
