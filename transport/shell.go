package transport

import (
	"context"
	_ "embed"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/yurtfleet/yurtfleet/internal/shell"
)

var (
	//go:embed scripts/run.sh
	runScript string
	//go:embed scripts/root.sh
	rootScript string
)

// The login shell sees one of the two commands, which mean the same in sh, fish and csh.
const (
	// plainCommand reads ahead, so it may be sent a script's input only once that script has begun.
	plainCommand = "exec /bin/sh -s"
	// lineCommand runs one line of stdin, which is to start another shell. read takes not a byte more.
	lineCommand = "exec /bin/sh -c '" + readLine + "'"
	readLine    = `IFS= read -r yurtfleet_line && eval "$yurtfleet_line"`
)

// A remoteShell is an sh in a session, which runs one script after another. That spares all but the first script
// two round trips, and sudo.
type remoteShell struct {
	*session
	become *elevation // nil for the login user
	// ready is true once it has been sent run.sh, and used once a script has run to its end.
	ready, used bool

	ctx    context.Context // ends when the shell is closed, or its link lost
	cancel context.CancelFunc
	writes chan func(io.WriteCloser) // to stdin, in order, off the reading loop
	chunks chan chunk
	exit   chan error
}

// A chunk is a piece of what a shell has printed.
type chunk struct {
	stream stream
	data   []byte
}

type stream int

const (
	stdoutStream stream = iota
	stderrStream
	terminalStream
)

// newShell starts one in a new session. It does not wait for the host.
func (k *link) newShell(ctx context.Context, become *elevation) (_ *remoteShell, err error) {
	const maxWrites = 8 // lend.sh, sudo, its password, a script and its input, and some to spare
	s := &remoteShell{become: become, writes: make(chan func(io.WriteCloser), maxWrites), chunks: make(chan chunk), exit: make(chan error, 1)}
	if become != nil && become.tty {
		s.session, err = k.newSessionWithTTY(ctx)
	} else {
		s.session, err = k.newSession(ctx, true)
	}
	if err != nil {
		return nil, err
	}
	s.ctx, s.cancel = context.WithCancel(k.ctx)
	if s.tty != nil {
		s.send(s.tty.lendLine())
	}
	if become != nil {
		s.send(become.line())
	}
	go func() { s.exit <- s.pump() }()
	return s, nil
}

func (s *remoteShell) isRoot() bool { return s.become != nil }

// close does not wait for a link that may be frozen.
func (s *remoteShell) close() {
	s.cancel()
	s.release()
}

// send queues text for stdin. Write errors are left to the reading side, which learns their cause.
func (s *remoteShell) send(text string) {
	s.writes <- func(stdin io.WriteCloser) { _, _ = io.WriteString(stdin, text) }
}

// call sends a task's script. The braces keep a call that is cut short from being run.
func (s *remoteShell) call(t task, marker []byte) {
	var text strings.Builder
	if !s.ready && s.isRoot() {
		text.WriteString(withoutComments(rootScript))
	}
	if !s.ready {
		text.WriteString(withoutComments(runScript))
	}
	text.WriteString("{ yurtfleet_run " + shell.Quote(append([]string{string(marker), t.script}, t.args...)...))
	if t.feed == nil {
		text.WriteString(" </dev/null")
	}
	switch {
	case t.alone:
		text.WriteString("; exit")
	case t.feed != nil: // the shell would take what a failed script has left of its input for commands
		text.WriteString(`; [ "$?" = 0 ] || exit`)
	}
	s.send(text.String() + "; }\n")
	s.ready = true
}

// pump starts the shell, writes its stdin and reads its output. It blocks, and returns how the session ended.
func (s *remoteShell) pump() error {
	stdin, inErr := s.StdinPipe()
	stdout, outErr := s.StdoutPipe()
	stderr, errErr := s.StderrPipe()
	if err := errors.Join(inErr, outErr, errErr); err != nil {
		return err
	}
	command := plainCommand
	if s.isRoot() {
		command = lineCommand
	}
	asked := time.Now()
	if err := s.Start(command); errors.Is(err, io.EOF) {
		return errClosedUnused
	} else if err != nil {
		return err
	}
	s.link.roundTrip.note(time.Since(asked))
	go func() {
		for {
			select {
			case write := <-s.writes:
				write(stdin)
			case <-s.ctx.Done():
				return
			}
		}
	}()
	var reader sync.WaitGroup
	reader.Go(func() { s.read(stderr, stderrStream) })
	s.read(stdout, stdoutStream)
	reader.Wait()
	if s.tty != nil && s.tty.started.Load() {
		return s.tty.wait() // the plain session only carried the streams
	}
	return s.Wait()
}

func (s *remoteShell) read(from io.Reader, stream stream) {
	// A thousand shells may be idle at once, so a large buffer is only for the read after one that was filled.
	const least, most = 512, 32 << 10
	for size := least; ; {
		buffer := make([]byte, size)
		n, err := from.Read(buffer)
		if n > 0 {
			select {
			case s.chunks <- chunk{stream, buffer[:n]}:
			case <-s.ctx.Done():
				return
			}
		}
		if err != nil {
			return
		}
		if size = least; n == len(buffer) {
			size = most
		}
	}
}

// callLine returns one line of sh that runs a script with arguments.
func callLine(script string, args ...string) string {
	words := strings.ReplaceAll(shell.Quote(append([]string{withoutComments(script)}, args...)...), "\n", `'"$yurtfleet_nl"'`)
	return `yurtfleet_nl=$(printf '\n.'); yurtfleet_nl=${yurtfleet_nl%.}; set -- ` + words +
		`; unset yurtfleet_line yurtfleet_nl; eval "shift; $1"` + "\n"
}

// withoutComments drops the lines of one of our own scripts that the host need not be sent.
func withoutComments(script string) string {
	var code strings.Builder
	for line := range strings.Lines(script) {
		if line = strings.TrimLeft(line, "\t"); line != "\n" && !strings.HasPrefix(line, "#") {
			code.WriteString(line)
		}
	}
	return code.String()
}
