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
	lock     chan struct{} // guards the fields below, and is held until the method is known
	password string
	known    bool
	method   rootMethod
	refusal  error
}

func newSudo(user, password string) *sudo {
	return &sudo{lock: make(chan struct{}, 1), password: password, known: user == "root", method: rootMethod{program: sudoProgram}}
}

func (c *Conn) runAsRoot(ctx context.Context, t task) (Result, error) {
	method, err := c.cachedRootMethod(ctx)
	if err != nil {
		return Result{ExitCode: -1}, err
	}
	result, err := c.execute(ctx, newProcess(t, newElevation(method)))
	if message := refusalMessage(err); message != "" {
		err = notRootError(message)
	}
	return result, err
}

// cachedRootMethod returns how to become root. Only the first caller probes, so that a wrong password counts once against the
// account.
func (c *Conn) cachedRootMethod(ctx context.Context) (rootMethod, error) {
	s := c.sudo
	select {
	case s.lock <- struct{}{}:
		defer func() { <-s.lock }()
	case <-ctx.Done():
		return rootMethod{}, contextError(ctx)
	}
	if !s.known {
		method, err := c.findRootMethod(ctx, s.password)
		if err != nil && !errors.Is(err, errNotRoot) {
			return rootMethod{}, err
		}
		s.known, s.method, s.refusal = true, method, err
	}
	return s.method, s.refusal
}

// findRootMethod tries sudo, then doas, each with a terminal only if it asks for one.
func (c *Conn) findRootMethod(ctx context.Context, password string) (rootMethod, error) {
	if strings.ContainsAny(password, "\r\n") {
		return rootMethod{}, errors.New("the sudo password holds a line break")
	}
	var refusals []string
	for _, first := range []rootMethod{{program: sudoProgram, password: password}, {program: doasProgram}} {
		method, err := c.tryRootMethod(ctx, first)
		message := refusalMessage(err)
		if needsTTYMessage.MatchString(message) ||
			(first.program == doasProgram && password != "" && needsPasswordMessage.MatchString(message)) {
			method, err = c.tryRootMethod(ctx, rootMethod{program: first.program, password: password, tty: true})
			message = refusalMessage(err)
		}
		if message == "" {
			return method, err
		}
		if !notInstalledMessage.MatchString(message) {
			refusals = append(refusals, message)
		}
	}
	if len(refusals) == 0 {
		return rootMethod{}, notRootError("sudo is not installed, and doas is not set up")
	}
	return rootMethod{}, notRootError(strings.Join(refusals, "\n"))
}

// tryRootMethod probes one method. It returns it without its password if none was asked for.
func (c *Conn) tryRootMethod(ctx context.Context, method rootMethod) (rootMethod, error) {
	probe := newElevation(method)
	_, err := c.execute(ctx, newProcess(task{}, probe))
	if !probe.asked {
		method.password = ""
	}
	return method, err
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
