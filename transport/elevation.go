package transport

import (
	"bytes"
	"crypto/rand"
	_ "embed"
	"fmt"
	"io"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

//go:embed scripts/become.sh
var becomeScript string

// An elevation is one attempt to start a root shell. The password is sent only when it is asked for, and the script
// only after sudo or doas has succeeded, so that neither is read as the other.
type elevation struct {
	rootMethod
	prompt, ready string
	asked         bool
}

// newElevation returns nil without a method.
func newElevation(method *rootMethod) *elevation {
	if method == nil {
		return nil
	}
	return &elevation{rootMethod: *method, prompt: "[" + rand.Text() + "]", ready: rand.Text()}
}

func (e *elevation) line() string {
	// Print the marker from two pieces, because sudo echoes a command that it refuses.
	announce := fmt.Sprintf("printf %%s %s %s >&2; ", e.ready[:1], e.ready[1:])
	switch {
	case e.program == doasProgram && e.password == "":
		return callLine(becomeScript, plainCommand, doasProgram, "-n")
	case e.program == doasProgram:
		return callLine(becomeScript, announce+plainCommand, doasProgram)
	case e.password == "":
		return callLine(becomeScript, plainCommand, sudoProgram, "-H", "-n")
	}
	return callLine(becomeScript, announce+plainCommand, sudoProgram, "-H", "-S", "-k", "-p", e.prompt)
}

// answer sends the password if the output so far asks for it, and reports whether the script may be sent.
func (e *elevation) answer(stderr []byte, send func(string), terminal *tty) (ready bool, err error) {
	if e.password == "" || bytes.Contains(stderr, []byte(e.ready)) {
		return true, nil
	}
	prompts := bytes.Count(stderr, []byte(e.prompt))
	if e.program == doasProgram { // doas prompts on the terminal, and its prompt cannot be set
		prompts = bytes.Count(bytes.ToLower(terminal.shown.bytes()), []byte("password:"))
		send = func(text string) { go func() { _, _ = io.WriteString(terminal.keys, text) }() }
	}
	rejected := bytes.Contains(stderr, []byte("incorrect password")) || // sudo with passwd_tries=1
		bytes.Contains(stderr, []byte("incorrect authentication attempt")) || // and sudo-rs
		bytes.Contains(stderr, []byte("doas: Authentication failed"))
	switch {
	case prompts > 1 || (e.asked && rejected):
		return false, hint.Add(fmt.Errorf("%w: %s %w", errNotRoot, e.program, errRejected), "check the sudo password")
	case prompts == 1 && !e.asked:
		e.asked = true
		send(e.password + "\n")
	}
	return false, nil
}

// proven returns the method of an elevation that has succeeded, without its password if none was asked for.
func (e *elevation) proven() rootMethod {
	method := e.rootMethod
	if !e.asked {
		method.password = ""
	}
	return method
}
