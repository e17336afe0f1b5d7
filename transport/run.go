package transport

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
)

// Command is a script to run on a host.
type Command struct {
	Script string // POSIX sh, of any length
	Stdin  []byte // the script's own stdin, and the place for secrets
	// Root runs the script as root, through sudo or doas if need be, with a fixed
	// PATH, umask 022, LC_ALL=C and no proxy variables.
	Root bool
	// Stdout and Stderr, if set, get the output of Run or RunDetached in place of the Result. Their errors end the call.
	Stdout, Stderr io.Writer
}

// Result is what a script wrote, without anything that the login wrote.
type Result struct {
	Stdout, Stderr []byte
	ExitCode       int
	Truncated      bool // a stream passed 16 MiB, and only its tail is here
}

var errNUL = errors.New("the script holds a NUL byte")

// Run runs a script in a session of its own. A non-zero exit is no error. With an error,
// the Result holds the output so far and the exit code -1.
func (c *Conn) Run(ctx context.Context, cmd Command) (Result, error) {
	return c.run(ctx, cmd, true)
}

func (c *Conn) run(ctx context.Context, cmd Command, alone bool) (Result, error) {
	if strings.ContainsRune(cmd.Script, 0) {
		return Result{ExitCode: -1}, errNUL
	}
	var out output
	t := task{script: cmd.Script, root: cmd.Root, alone: alone || len(cmd.Stdin) > 0}
	t.stdout, t.stderr = out.writers(cmd)
	if len(cmd.Stdin) > 0 {
		t.feed = func(_ context.Context, _ *link, stdin io.Writer) error {
			_, err := stdin.Write(cmd.Stdin)
			return err
		}
	}
	code, err := c.execute(ctx, t)
	return out.result(code), err
}

// output collects what a script prints, unless its Command has writers for that.
type output struct{ stdout, stderr tailBuffer }

func (o *output) writers(cmd Command) (stdout, stderr io.Writer) {
	return cmp.Or[io.Writer](cmd.Stdout, &o.stdout), cmp.Or[io.Writer](cmd.Stderr, &o.stderr)
}

func (o *output) result(code int) Result {
	return Result{Stdout: o.stdout.bytes(), Stderr: o.stderr.bytes(), ExitCode: code, Truncated: o.stdout.isTruncated() || o.stderr.isTruncated()}
}
