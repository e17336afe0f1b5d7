package transport

import (
	"bytes"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"strings"
)

//go:embed scripts/become.sh
var becomeScript string

var (
	errNotRoot      = errors.New("cannot become root")
	errSudoPassword = fmt.Errorf("%w: sudo rejected the password\nhint: check the sudo password", errNotRoot)
)

// sudo remembers how a Conn becomes root.
type sudo struct {
	turn     chan struct{} // guards the rest, and is held until the way is known
	known    bool
	password string // dropped if it proves needless
	refusal  error
}

func newSudo(user, password string) *sudo {
	if user == "root" {
		return &sudo{turn: make(chan struct{}, 1), known: true}
	}
	return &sudo{turn: make(chan struct{}, 1), password: password}
}

func (c *Conn) runAsRoot(ctx context.Context, t task) (Result, error) {
	password, err := c.sudoPassword(ctx)
	if err != nil {
		return Result{ExitCode: -1}, err
	}
	result, err := c.execute(ctx, newProcess(t, newElevation(password)))
	return result, explainSudo(err)
}

// sudoPassword returns the password if sudo wants one. It finds that out once,
// alone, so that a refusal counts once against the account.
func (c *Conn) sudoPassword(ctx context.Context) (string, error) {
	s := c.sudo
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return "", ended(ctx)
	}
	if s.known {
		return s.password, s.refusal
	}
	if strings.ContainsAny(s.password, "\r\n") {
		return "", errors.New("the sudo password holds a line break")
	}
	probe := newElevation(s.password)
	_, err := c.execute(ctx, newProcess(task{}, probe))
	if err = explainSudo(err); err != nil && !errors.Is(err, errNotRoot) {
		return "", err
	}
	s.known, s.refusal = true, err
	if !probe.asked {
		s.password = ""
	}
	return s.password, s.refusal
}

func explainSudo(err error) error {
	failure, ok := errors.AsType[*notStartedError](err)
	if !ok || !strings.Contains(failure.said, "sudo") && !strings.Contains(failure.said, "Sorry") {
		return err
	}
	hint := "log in as root, or allow the user to run /bin/sh with sudo"
	switch {
	case strings.Contains(failure.said, "is required"):
		hint = "set the sudo password, or allow sudo without one"
	case strings.Contains(failure.said, "tty"):
		hint = "requiretty is not supported: turn it off for this user in sudoers"
	}
	return fmt.Errorf("%w: %q\nhint: %s", errNotRoot, failure.said, hint)
}

// elevation is one start of a root shell. The password is sent only when sudo
// asks, and the script only when sudo is through, so neither can be taken for
// the other.
type elevation struct {
	password      string
	prompt, ready string
	asked         bool
}

func newElevation(password string) *elevation {
	return &elevation{password: password, prompt: "[" + rand.Text() + "]", ready: rand.Text()}
}

func (e *elevation) line() string {
	if e.password == "" {
		return callLine(becomeScript, readLine, "-H", "-n")
	}
	// In two words, because sudo quotes the command when it refuses it.
	announce := fmt.Sprintf("printf %%s %s %s >&2; ", e.ready[:1], e.ready[1:])
	return callLine(becomeScript, announce+readLine, "-H", "-S", "-k", "-p", e.prompt)
}

// answer reacts to stderr so far, and reports whether the script may follow.
func (e *elevation) answer(stderr []byte, send func(string)) (ready bool, err error) {
	if e.password == "" || bytes.Contains(stderr, []byte(e.ready)) {
		return true, nil
	}
	switch prompts := bytes.Count(stderr, []byte(e.prompt)); {
	case prompts > 1:
		return false, errSudoPassword
	case prompts == 1 && !e.asked:
		e.asked = true
		send(e.password + "\n")
	case e.asked && bytes.Contains(stderr, []byte("incorrect password")): // passwd_tries=1
		return false, errSudoPassword
	}
	return false, nil
}
