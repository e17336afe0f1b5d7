package transport

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

// A task is a script for a shell, with the source of its stdin and the place for its output.
type task struct {
	script string
	args   []string
	root   bool
	// alone gives it a shell that runs nothing else.
	alone          bool
	stdout, stderr io.Writer
	// feed, if set, writes stdin, which is closed if that fails or the task is alone. Otherwise the script must
	// know where its input ends, and may succeed only if it has read all of it.
	feed func(ctx context.Context, k *link, stdin io.Writer) error
	// onSend, if set, is called when the script may reach the host, and onBegin when it has.
	onSend, onBegin func()
}

// A process is one run of a task in a shell.
type process struct {
	task
	shell          *remoteShell
	stdout, stderr capture
	sent           time.Time
}

// notStartedError means that the session ended before our script began.
type notStartedError struct{ output string }

const notStartedHint = "the user needs a real login shell, no forced command, and a password that has not expired"

func (e *notStartedError) Error() string {
	return fmt.Sprintf("the login did not start sh: %q", e.output)
}

// errClosedUnused means that the host closed a session before a script began in it, through no fault of the login's.
var errClosedUnused = errors.New("the host closed the session unused")

// execute runs a task, and returns its exit code, which is -1 with an error.
func (c *Conn) execute(ctx context.Context, t task) (int, error) {
	var p *process
	var err error
	if t.root {
		p, err = c.beginAsRoot(ctx, t)
	} else {
		p, err = c.begin(ctx, t, nil)
	}
	if err != nil {
		return -1, err
	}
	return p.finish(ctx)
}

// begin returns once the task's script runs. It takes another shell if one is closed unused: sshd may time an idle one
// out, and whenever a command ends, dropbear closes the sessions that have no command yet.
func (c *Conn) begin(ctx context.Context, t task, method *rootMethod) (*process, error) {
	const tries = 10
	for try := 1; ; try++ {
		s, err := open(ctx, c.redialer, c.endpoint, func(k *link) (*remoteShell, error) { return k.shellFor(ctx, t, method) })
		if err != nil {
			return nil, err
		}
		marker := []byte(rand.Text())
		p := &process{task: t, shell: s, stdout: capture{marker: marker, output: t.stdout}, stderr: capture{marker: marker, output: t.stderr}}
		if err = p.begin(ctx, c.limits.stall); err == nil {
			return p, nil
		}
		s.close()
		s.link.usage.end()
		if !errors.Is(err, errClosedUnused) || try == tries {
			return nil, err
		}
	}
}

// shellFor returns an idle shell, or else a new one. The link counts as in use from then on.
func (k *link) shellFor(ctx context.Context, t task, method *rootMethod) (*remoteShell, error) {
	k.usage.begin()
	if s := k.shells.take(func(s *remoteShell) bool { return !t.alone && s.isRoot() == t.root }); s != nil {
		return s, nil
	}
	s, err := k.newShell(ctx, newElevation(method))
	if err != nil {
		k.usage.end()
	}
	return s, err
}

func (p *process) begin(ctx context.Context, limit time.Duration) error {
	ctx, unbind := p.shell.link.bind(ctx)
	defer unbind()
	ctx, _, stop := watchdog(ctx, limit,
		hint.Add(fmt.Errorf("the script did not start within %s", limit), "does the login shell or sudo wait for input?"))
	defer stop()
	for !p.stdout.begun {
		if err := p.sendWhenReady(ctx); err != nil {
			return err
		}
		if err := p.receive(ctx); err != nil {
			return err
		}
	}
	if p.shell.used {
		p.shell.link.roundTrip.note(time.Since(p.sent))
	}
	if p.onBegin != nil {
		p.onBegin()
	}
	return nil
}

// sendWhenReady sends whatever the output so far shows the host to be ready for, and in the end the script.
func (p *process) sendWhenReady(ctx context.Context) error {
	s := p.shell
	if !p.sent.IsZero() {
		return nil
	}
	if s.tty != nil && !s.ready {
		if err := s.tty.start(ctx, &p.stdout, s); err != nil || !s.tty.screen.begun {
			return err
		}
	}
	if s.isRoot() && !s.ready {
		if isRoot, err := s.become.answer(p.stderr.preamble, s.send, s.tty); !isRoot {
			return err
		}
	}
	if p.onSend != nil {
		p.onSend()
	}
	p.sent = time.Now()
	s.call(p.task, p.stdout.marker)
	return nil
}

// finish waits for the script's end, and then passes the shell on if it can run another.
func (p *process) finish(ctx context.Context) (int, error) {
	s := p.shell
	defer s.link.usage.end()
	code, err := p.wait(ctx)
	if err != nil || p.alone || !p.isDone() || (p.feed != nil && code != 0) {
		s.close()
		return code, err
	}
	s.used = true
	s.link.shells.put(s)
	s.link.sessions.wake() // whoever waits for a session closes an idle shell
	return code, nil
}

func (p *process) wait(ctx context.Context) (int, error) {
	ctx, unbind := p.shell.link.bind(ctx)
	defer unbind()
	if p.feed != nil {
		p.shell.writes <- func(stdin io.WriteCloser) {
			if err := p.feed(ctx, p.shell.link, stdin); p.alone || (err != nil && ctx.Err() == nil) {
				_ = stdin.Close()
			}
		}
	}
	for !p.isDone() {
		err := p.receive(ctx)
		exit, killed := errors.AsType[*ssh.ExitError](err)
		switch {
		case err == nil:
		case killed && p.stdout.done():
			return p.stdout.status()
		case killed: // the script has killed our shell
			return exit.ExitStatus(), errors.Join(p.stdout.flush(), p.stderr.flush())
		default:
			return -1, err
		}
	}
	return p.stdout.status()
}

// isDone goes by the markers, and not by the end of the streams, which a daemon may have inherited.
func (p *process) isDone() bool { return p.stdout.done() && p.stderr.done() }

// receive waits for the next piece of output, and fails if the shell ends first.
func (p *process) receive(ctx context.Context) error {
	s := p.shell
	select {
	case c := <-s.chunks:
		switch c.stream {
		case stdoutStream:
			return p.stdout.write(c.data)
		case stderrStream:
			return p.stderr.write(c.data)
		}
		return s.tty.screen.write(c.data)
	case <-s.tty.exitedEarly():
		p.stdout.preamble = append(p.stdout.preamble, s.tty.screen.preamble...)
		return p.explainExit(ctx, s.tty.exit)
	case err := <-s.exit:
		return p.explainExit(ctx, err)
	case <-ctx.Done():
		s.terminate = true
		return contextError(ctx)
	}
}

// explainExit returns the error for a session that has ended before its script's output has.
func (p *process) explainExit(ctx context.Context, err error) error {
	k := p.shell.link
	_, exited := errors.AsType[*ssh.ExitError](err)
	_, vanished := errors.AsType[*ssh.ExitMissingError](err)
	switch {
	case ctx.Err() != nil:
		return contextError(ctx)
	case k.ctx.Err() != nil:
		return k.err()
	case p.shell.used && !p.stdout.begun:
		return errClosedUnused
	case vanished || errors.Is(err, io.EOF):
		return k.lost(errors.New("the session ended without an exit status"))
	case err != nil && !exited:
		return fmt.Errorf("start a command on %s: %w", k.name, err)
	case !p.stdout.begun:
		output := strings.TrimSpace(string(p.stdout.preamble) + string(p.stderr.preamble))
		return hint.Add(&notStartedError{output}, notStartedHint)
	case exited:
		return err
	}
	return errors.New("the script's output was cut short")
}
