package transport

import (
	"bytes"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/yurtfleet/yurtfleet/internal/shell"
)

var (
	//go:embed scripts/job.sh
	jobScript string
	//go:embed scripts/supervise.sh
	superviseScript string
)

// stopTimeout bounds the ending of a job whose caller has given up.
const stopTimeout = 15 * time.Second

// RunDetached is Run for a script that must neither die with the link nor run
// twice. After a lost link it attaches again, and returns the whole output. If
// the host has rebooted meanwhile, the error is ErrOutcomeUnknown. When ctx
// ends, so does every process in the script's session.
func (c *Conn) RunDetached(ctx context.Context, cmd Command) (Result, error) {
	if strings.ContainsRune(cmd.Script, 0) {
		return Result{ExitCode: -1}, errors.New("the script holds a NUL byte")
	}
	j := &job{conn: c, cmd: cmd, id: rand.Text(), action: "start", result: Result{ExitCode: -1}}
	err := c.persist(ctx, func(progress func()) error { return j.attach(ctx, progress) })
	switch {
	case err == nil || j.boot == "" || j.settled:
	case ctx.Err() != nil:
		err = errors.Join(err, j.stop(ctx))
	default:
		err = fmt.Errorf("%w\nthe command may still be running there", err)
	}
	result := j.result
	// The host keeps one byte more than we do, which shows that there was more.
	result.Truncated = len(result.Stdout) > maxOutput || len(result.Stderr) > maxOutput
	result.Stdout, result.Stderr = tail(result.Stdout, maxOutput), tail(result.Stderr, maxOutput)
	if err != nil {
		result.ExitCode = -1
	}
	return result, err
}

// job is what the client knows of a detached script. scripts/job.sh has the protocol.
type job struct {
	conn   *Conn
	cmd    Command
	id     string
	action string
	// boot is the host's boot id, set just before the job may first have started.
	boot string
	// settled is true once the host has had its last word.
	settled bool
	result  Result
}

func (j *job) stop(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	j.action = "stop"
	err := j.conn.persist(ctx, func(progress func()) error { return j.attach(ctx, progress) })
	if err != nil && !errors.Is(err, ErrOutcomeUnknown) {
		return errors.New("the command could not be stopped, and may still be running there")
	}
	return nil
}

func (j *job) script(action string) string {
	script := ""
	if action == "start" {
		script = j.cmd.Script
	}
	return "set -- " + shell.Quote(j.id, action, j.boot, strconv.Itoa(len(j.cmd.Stdin)), strconv.Itoa(len(j.result.Stdout)),
		strconv.Itoa(len(j.result.Stderr)), strconv.Itoa(maxOutput+1), superviseScript, script) + "\n" + jobScript
}

// attach is one session's worth of the job.
func (j *job) attach(ctx context.Context, progress func()) error {
	var said jobReport
	offered, complete := make(chan struct{}), make(chan struct{})
	offer, finish := sync.OnceFunc(func() { close(offered) }), sync.OnceFunc(func() { close(complete) })
	session, err := j.conn.run(ctx, task{
		script: j.script(j.action),
		root:   j.cmd.Root,
		watch: func(stdout, stderr []byte) {
			if said = parseJobReport(stdout, stderr); said.boot != "" {
				j.boot = said.boot
				offer()
			}
			if said.completes(j.result) {
				finish()
			}
		},
		feed: func(ctx context.Context, _ *link, stdin io.Writer) {
			for next := offered; ; next = nil {
				select {
				case <-next:
					_, _ = stdin.Write(append([]byte("go\n"), j.cmd.Stdin...)) // the reading side learns of a failure
				case <-complete:
					_, _ = io.WriteString(stdin, "bye\n")
					return
				case <-ctx.Done():
					return
				}
			}
		},
	})
	done := said.completes(j.result)
	if said.running {
		progress()
		if j.action == "start" {
			j.action = "attach"
		}
	}
	j.keep(said)
	j.settled = done || said.unknown != "" || (err == nil && !said.running)
	if (done && err != nil) || said.unknown != "" { // no bye has arrived, for all we know
		_, _ = j.conn.Run(ctx, Command{Script: j.script("forget"), Root: j.cmd.Root})
	}
	switch {
	case done && said.full != "":
		return fmt.Errorf("the command exited with status %d, but some of its output is lost: %s is full", said.status, said.full)
	case done || said.unstarted:
		return nil
	case said.unknown != "":
		return fmt.Errorf("%w: %s", ErrOutcomeUnknown, said.unknown)
	case err != nil:
		return err
	}
	return fmt.Errorf("run a detached command: %s", bytes.TrimSpace(session.Stderr))
}

func (j *job) keep(said jobReport) {
	if said.exited {
		j.result.ExitCode = said.status
		j.result.Stdout = append(j.result.Stdout, tailless(said.stdout, said.stdoutSize-len(j.result.Stdout))...)
		j.result.Stderr = append(j.result.Stderr, tailless(said.stderr, said.stderrSize-len(j.result.Stderr))...)
	}
}

// tailless drops what follows the first n bytes, which can only be part of a marker.
func tailless(data []byte, n int) []byte { return data[:max(min(n, len(data)), 0)] }

// jobReport is what one session has said so far.
type jobReport struct {
	boot, unknown, full            string
	running, unstarted, exited     bool
	status, stdoutSize, stderrSize int
	stdout, stderr                 []byte
}

func parseJobReport(stdout, stderr []byte) (r jobReport) {
	for !r.exited {
		line, rest, whole := bytes.Cut(stdout, []byte("\n"))
		if !whole {
			return r
		}
		stdout = rest
		switch word, value, _ := strings.Cut(string(line), " "); word {
		case "boot":
			r.boot = value
		case "running":
			r.running = true
		case "unstarted":
			r.unstarted = true
		case "full":
			r.full = value
		case "unknown":
			r.unknown = value
		case "exit":
			// A number that is missing counts as 0, so that the session still comes to its end.
			_, _ = fmt.Sscan(value, &r.status, &r.stdoutSize, &r.stderrSize)
			r.exited = true
		}
	}
	r.stdout, r.stderr = stdout, stderr
	return r
}

// completes tells whether the report, added to what earlier sessions brought, is all the output.
func (r jobReport) completes(earlier Result) bool {
	return r.exited && len(earlier.Stdout)+len(r.stdout) >= r.stdoutSize && len(earlier.Stderr)+len(r.stderr) >= r.stderrSize
}
