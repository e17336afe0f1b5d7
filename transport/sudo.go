package transport

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

const (
	sudoProgram = "sudo"
	doasProgram = "doas"
)

var (
	errNotRoot  = errors.New("cannot become root")
	errRejected = errors.New("rejected the password")

	// What sudo, sudo-rs and doas say, in the C locale.
	needsTTYMessage      = regexp.MustCompile(`must have a tty`)
	needsPasswordMessage = regexp.MustCompile(`password is required|doas: (Authentication|Authorization) required|` +
		`interactive authentication is required|[Ii]nteraction (is )?required|` +
		`sudo-rs: PAM error: Authentication token manipulation error`) // pam_unix's answer when it may not ask
	notInstalledMessage = regexp.MustCompile(`(sudo|doas) is not (installed|enabled)`)
	refusedMessage      = regexp.MustCompile(`sudo|doas|Sorry`)
)

// rootMethod is how to become root on one host.
type rootMethod struct {
	program  string
	password string // empty if it is not asked for
	tty      bool
}

// sudo remembers how a Conn becomes root.
type sudo struct {
	lock     chan struct{} // is held until the method is known; the fields below do not change after that
	password string
	known    bool
	method   rootMethod
	refusal  error
}

func newSudo(user, password string) *sudo {
	return &sudo{lock: make(chan struct{}, 1), password: password, known: user == "root", method: rootMethod{program: sudoProgram}}
}

// beginAsRoot is begin for a script that is to run as root. Only the first caller looks for the method, so that a wrong
// password counts once against the account.
func (c *Conn) beginAsRoot(ctx context.Context, t task) (*process, error) {
	s := c.sudo
	select {
	case s.lock <- struct{}{}:
	case <-ctx.Done():
		return nil, contextError(ctx)
	}
	if !s.known {
		defer func() { <-s.lock }()
		p, err := c.tryRootMethods(ctx, t, s.password)
		if err == nil {
			s.known, s.method = true, p.shell.become.proven()
		} else if errors.Is(err, errNotRoot) {
			s.known, s.refusal = true, err
		}
		return p, err
	}
	<-s.lock
	if s.refusal != nil {
		return nil, s.refusal
	}
	p, err := c.begin(ctx, t, &s.method)
	if message := refusalMessage(err); message != "" {
		err = notRootError(message)
	}
	return p, err
}

// tryRootMethods begins the task through sudo, or else doas, each with a terminal only if it asks for one.
func (c *Conn) tryRootMethods(ctx context.Context, t task, password string) (*process, error) {
	if strings.ContainsAny(password, "\r\n") {
		return nil, errors.New("the sudo password holds a line break")
	}
	var refusals []string
	for _, first := range []rootMethod{{program: sudoProgram, password: password}, {program: doasProgram}} {
		p, err := c.begin(ctx, t, &first)
		message := refusalMessage(err)
		if needsTTYMessage.MatchString(message) ||
			(first.program == doasProgram && password != "" && needsPasswordMessage.MatchString(message)) {
			p, err = c.begin(ctx, t, &rootMethod{program: first.program, password: password, tty: true})
			message = refusalMessage(err)
		}
		if message == "" {
			return p, err
		}
		if !notInstalledMessage.MatchString(message) {
			refusals = append(refusals, message)
		}
	}
	if len(refusals) == 0 {
		return nil, notRootError("sudo is not installed, and doas is not set up")
	}
	return nil, notRootError(strings.Join(refusals, "\n"))
}

// refusalMessage returns what sudo or doas said, if that is why a script did not start.
func refusalMessage(err error) string {
	if failure, ok := errors.AsType[*notStartedError](err); ok && refusedMessage.MatchString(failure.output) {
		return failure.output
	}
	return ""
}

func notRootError(message string) error {
	advice := "log in as root, or allow the user to run /bin/sh with sudo or doas"
	if needsPasswordMessage.MatchString(message) {
		advice = "set the sudo password, or allow sudo or doas without one"
	}
	return hint.Add(fmt.Errorf("%w: %q", errNotRoot, message), advice)
}
