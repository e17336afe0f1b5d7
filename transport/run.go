package transport

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/shell"
)

//go:embed scripts/run.sh
var runScript string

const (
	// readLine runs one line of stdin. Unlike sh -s, read takes not a byte
	// more, and a line that was cut short is not run.
	readLine = `IFS= read -r yurtfleet_line && eval "$yurtfleet_line"`
	// bootstrap is all that the login shell sees. It means the same in sh,
	// fish and csh.
	bootstrap = "exec /bin/sh -c '" + readLine + "'"
)

// Command is a script to run on a host.
type Command struct {
	Script string // POSIX sh, of any length
	Stdin  []byte // the script's own stdin, and the place for secrets
	// Root runs the script as root, through sudo or doas if need be, with a fixed
	// PATH, umask 022, LC_ALL=C and no proxy variables.
	Root bool
}

// Result is what a script wrote, without anything that the login wrote.
type Result struct {
	Stdout, Stderr []byte
	ExitCode       int
	Truncated      bool // a stream passed 16 MiB, and only its tail is here
}

// Run runs a script in one session. A non-zero exit is no error. With an error,
// the Result holds the output so far and the exit code -1.
func (c *Conn) Run(ctx context.Context, cmd Command) (Result, error) {
	return c.run(ctx, task{script: cmd.Script, root: cmd.Root, feed: func(_ context.Context, _ *link, stdin io.Writer) {
		_, _ = stdin.Write(cmd.Stdin) // a script need not read it all
	}})
}

// task is a script and the source of its stdin.
type task struct {
	script string
	root   bool
	feed   func(ctx context.Context, k *link, stdin io.Writer)
	watch  func(stdout, stderr []byte) // if set, is shown all output so far whenever more has come
}

func (c *Conn) run(ctx context.Context, t task) (Result, error) {
	if strings.ContainsRune(t.script, 0) {
		return Result{ExitCode: -1}, errors.New("the script holds a NUL byte")
	}
	if t.root {
		return c.runAsRoot(ctx, t)
	}
	return c.execute(ctx, newProcess(t, nil))
}

// execute runs the process, in a new session if one is closed unused: whenever a command ends, dropbear closes the
// sessions that have no command yet.
func (c *Conn) execute(ctx context.Context, p *process) (Result, error) {
	const tries = 10
	for try := 1; ; try++ {
		result, err := c.executeOnce(ctx, p)
		if !errors.Is(err, errClosedUnused) || try == tries {
			return result, err
		}
		p = newProcess(p.task, p.become)
	}
}

func (c *Conn) executeOnce(ctx context.Context, p *process) (Result, error) {
	s, err := open(ctx, c.redialer, c.endpoint, func(k *link) (*session, error) {
		if p.become != nil && p.become.tty {
			return k.newSessionWithTTY(ctx)
		}
		return k.newSession(ctx, true)
	})
	if err != nil {
		return p.result(-1), err
	}
	ctx, unbind := s.link.bind(ctx)
	defer unbind()
	ctx, clock, stop := watchdog(ctx, c.limits.stall,
		hint.Add(fmt.Errorf("the script did not start within %s", c.limits.stall),
			"does the login shell or sudo wait for input?"))
	defer stop()
	code, err := p.run(ctx, s, clock)
	return p.result(code), err
}

// callLine returns one line of sh that runs a script with arguments.
func callLine(script string, args ...string) string {
	words := strings.ReplaceAll(shell.Quote(append([]string{script}, args...)...), "\n", `'"$yurtfleet_nl"'`)
	return `yurtfleet_nl=$(printf '\n.'); yurtfleet_nl=${yurtfleet_nl%.}; set -- ` + words +
		`; unset yurtfleet_line yurtfleet_nl; eval "shift; $1"` + "\n"
}
