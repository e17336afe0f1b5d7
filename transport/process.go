package transport

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

// process is one run of a remote script: what is sent to it, and what it has printed.
type process struct {
	task
	become         *elevation // nil for the login user
	stdout, stderr capture

	writes    chan func(io.Writer) // to stdin, in order, off the reading loop
	sent, fed bool
}

type chunk struct {
	into *capture
	data []byte
}

// notStartedError means that the session ended before our script began.
type notStartedError struct{ output string }

const notStartedHint = "the user needs a real login shell, no forced command, and a password that has not expired"

func (e *notStartedError) Error() string {
	return fmt.Sprintf("the login did not start sh: %q", e.output)
}

// errClosedUnused means that the host closed a session before it was sent a script.
var errClosedUnused = errors.New("the host closed the session unused")

func newProcess(t task, become *elevation) *process {
	marker := []byte(rand.Text())
	const maxWrites = 5 // lend.sh, sudo, its password, the script, its input
	return &process{
		task: t, become: become, stdout: capture{marker: marker}, stderr: capture{marker: marker},
		writes: make(chan func(io.Writer), maxWrites),
	}
}

func (p *process) run(ctx context.Context, s *session, startClock *time.Timer) (int, error) {
	defer close(p.writes)
	chunks, exit := make(chan chunk), make(chan error, 1)
	go func() { exit <- p.pump(ctx, s, chunks) }()
	if s.tty != nil {
		p.send(s.tty.lendLine())
	}
	if p.become != nil {
		p.send(p.become.line())
	}
	for {
		if err := p.advance(ctx, s, chunks); err != nil {
			s.release()
			return -1, err
		}
		if p.stdout.begun {
			startClock.Stop()
		}
		// Do not wait for the end of the streams: a daemon may have inherited them.
		if p.stdout.done() && p.stderr.done() {
			s.release()
			return p.stdout.status()
		}
		select {
		case c := <-chunks:
			c.into.write(c.data)
			if p.watch != nil {
				p.watch(p.stdout.output, p.stderr.output)
			}
		case <-s.tty.exitedEarly():
			s.release()
			p.stdout.preamble = append(p.stdout.preamble, s.tty.screen.preamble...)
			return p.exitCode(ctx, s.link, s.tty.exit)
		case err := <-exit:
			s.release()
			return p.exitCode(ctx, s.link, err)
		case <-ctx.Done():
			go func() {
				_ = s.Signal(ssh.SIGTERM)
				s.release()
			}()
			return -1, contextError(ctx)
		}
	}
}

// advance sends whatever the output so far shows the host to be ready for.
func (p *process) advance(ctx context.Context, s *session, chunks chan<- chunk) error {
	if s.tty != nil {
		if err := s.tty.start(ctx, &p.stdout, chunks); err != nil || !s.tty.screen.begun {
			return err
		}
	}
	if !p.sent {
		mode := "user"
		if p.become != nil {
			mode = "root"
			if ready, err := p.become.answer(p.stderr.preamble, p.send, s.tty); !ready {
				return err
			}
		}
		p.send(callLine(runScript, string(p.stdout.marker), mode, p.script))
		p.sent = true
	}
	if !p.fed {
		p.writes <- func(stdin io.Writer) {
			if p.feed != nil {
				p.feed(ctx, s.link, stdin)
			}
			if closer, ok := stdin.(io.Closer); ok {
				_ = closer.Close()
			}
		}
		p.fed = true
	}
	return nil
}

// send queues text for stdin. Write errors are left to the reading side, which learns their cause.
func (p *process) send(text string) {
	p.writes <- func(stdin io.Writer) { _, _ = io.WriteString(stdin, text) }
}

// pump starts the shell, writes its stdin and reads its output. It blocks, and returns how the session ended.
func (p *process) pump(ctx context.Context, s *session, chunks chan<- chunk) error {
	stdin, inErr := s.StdinPipe()
	stdout, outErr := s.StdoutPipe()
	stderr, errErr := s.StderrPipe()
	if err := errors.Join(inErr, outErr, errErr); err != nil {
		return err
	}
	if err := s.Start(bootstrap); errors.Is(err, io.EOF) {
		return errClosedUnused
	} else if err != nil {
		return err
	}
	go func() {
		for write := range p.writes {
			write(stdin)
		}
	}()
	var readers sync.WaitGroup
	for into, from := range map[*capture]io.Reader{&p.stdout: stdout, &p.stderr: stderr} {
		readers.Go(func() { readChunks(ctx, from, into, chunks) })
	}
	readers.Wait()
	if s.tty != nil && s.tty.started.Load() {
		return s.tty.wait() // the plain session only carried the streams
	}
	return s.Wait()
}

func readChunks(ctx context.Context, from io.Reader, into *capture, chunks chan<- chunk) {
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		select {
		case chunks <- chunk{into, bytes.Clone(buffer[:n])}:
		case <-ctx.Done():
			return
		}
		if err != nil {
			return
		}
	}
}

// exitCode returns the status or the error of a session that ended without both closing markers.
func (p *process) exitCode(ctx context.Context, k *link, err error) (int, error) {
	exit, exited := errors.AsType[*ssh.ExitError](err)
	_, vanished := errors.AsType[*ssh.ExitMissingError](err)
	switch {
	case p.stdout.done():
		return p.stdout.status()
	case ctx.Err() != nil:
		return -1, contextError(ctx)
	case vanished || errors.Is(err, io.EOF) || (err != nil && !exited && k.ctx.Err() != nil):
		return -1, k.lost(errors.New("the session ended without an exit status"))
	case err != nil && !exited:
		return -1, fmt.Errorf("start a command on %s: %w", k.name, err)
	case !p.stdout.begun:
		output := strings.TrimSpace(string(p.stdout.preamble) + string(p.stderr.preamble))
		return -1, hint.Add(&notStartedError{output}, notStartedHint)
	case exited: // the script killed our shell
		return exit.ExitStatus(), nil
	}
	return -1, errors.New("the script's output was cut short")
}

func (p *process) result(code int) Result {
	stdout, cutOut := p.stdout.result()
	stderr, cutErr := p.stderr.result()
	return Result{Stdout: stdout, Stderr: stderr, ExitCode: code, Truncated: cutOut || cutErr}
}
