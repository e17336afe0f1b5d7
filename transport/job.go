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

// stopTimeout limits how long we try to stop a job after its context has ended.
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
	err := c.withReconnect(ctx, func(progress func()) error { return j.attach(ctx, progress) })
	switch {
	case err == nil || j.boot == "" || j.finished:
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
	// finished is true once the host has reported the job's final state.
	finished bool
	result   Result
}

func (j *job) stop(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	j.action = "stop"
	err := j.conn.withReconnect(ctx, func(progress func()) error { return j.attach(ctx, progress) })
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

// attach runs one session that starts, follows or stops the job, and collects its output.
func (j *job) attach(ctx context.Context, progress func()) error {
	var reported jobStatus
	offered, complete := make(chan struct{}), make(chan struct{})
	offer, finish := sync.OnceFunc(func() { close(offered) }), sync.OnceFunc(func() { close(complete) })
	session, err := j.conn.run(ctx, task{
		script: j.script(j.action),
		root:   j.cmd.Root,
		watch: func(stdout, stderr []byte) {
			reported = parseJobStatus(stdout, stderr)
			if reported.boot != "" {
				j.boot = reported.boot
				offer()
			}
			if reported.completes(j.result) {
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
	done := reported.completes(j.result)
	if reported.running {
		progress()
		if j.action == "start" {
			j.action = "attach"
		}
	}
	j.keep(reported)
	j.finished = done || reported.unknown != "" || (err == nil && !reported.running)
	if (done && err != nil) || reported.unknown != "" { // the host may not have received our "bye", so clean up
		_, _ = j.conn.Run(ctx, Command{Script: j.script("forget"), Root: j.cmd.Root})
	}
	switch {
	case done && reported.full != "":
		return fmt.Errorf("the command exited with status %d, but some of its output is lost: %s is full",
			reported.status, reported.full)
	case done || reported.unstarted:
		return nil
	case reported.unknown != "":
		return fmt.Errorf("%w: %s", ErrOutcomeUnknown, reported.unknown)
	case err != nil:
		return err
	}
	return fmt.Errorf("run a detached command: %s", bytes.TrimSpace(session.Stderr))
}

func (j *job) keep(reported jobStatus) {
	if reported.exited {
		j.result.ExitCode = reported.status
		j.result.Stdout = append(j.result.Stdout, head(reported.stdout, reported.stdoutSize-len(j.result.Stdout))...)
		j.result.Stderr = append(j.result.Stderr, head(reported.stderr, reported.stderrSize-len(j.result.Stderr))...)
	}
}

// head returns the first n bytes. What follows them can only be part of a marker.
func head(data []byte, n int) []byte { return data[:max(min(n, len(data)), 0)] }

// jobStatus is what job.sh has printed in one session so far.
type jobStatus struct {
	boot, unknown, full            string
	running, unstarted, exited     bool
	status, stdoutSize, stderrSize int
	stdout, stderr                 []byte
}

func parseJobStatus(stdout, stderr []byte) (r jobStatus) {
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

// completes reports whether this session's output, added to that of earlier sessions, is all of the job's output.
func (r jobStatus) completes(earlier Result) bool {
	return r.exited && len(earlier.Stdout)+len(r.stdout) >= r.stdoutSize && len(earlier.Stderr)+len(r.stderr) >= r.stderrSize
}
