package transport

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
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
		return Result{ExitCode: -1}, errNUL
	}
	j := c.newJob(cmd)
	err := c.withReconnect(ctx, func(progress func()) error { return j.start(ctx, progress) })
	switch {
	case err == nil || !j.sent || j.finished:
	case ctx.Err() != nil:
		err = errors.Join(err, j.stop(ctx))
	case !j.status.exited:
		err = fmt.Errorf("%w\nthe command may still be running there", err)
	}
	result := j.output.result(j.status.code)
	result.Truncated = j.status.truncated
	if err != nil {
		result.ExitCode = -1
	}
	return result, err
}

// job is what the client knows of a detached script. scripts/job.sh has the protocol.
type job struct {
	conn *Conn
	cmd  Command

	folder *jobFolder
	number string
	// sent is true from when the job may first have started, and finished once the host has reported its final state.
	sent, finished bool
	status         jobStatus
	stdout, stderr countingWriter
	output         output
}

func (c *Conn) newJob(cmd Command) *job {
	j := &job{conn: c, cmd: cmd}
	j.stdout.to, j.stderr.to = j.output.writers(cmd)
	return j
}

// start starts the job, or finds it again, and collects its output.
func (j *job) start(ctx context.Context, progress func()) (err error) {
	const tries = 3
	for try := 1; ; try++ {
		first := !j.sent
		if first {
			if j.folder, err = j.conn.jobFolder(ctx, j.cmd.Root); err != nil {
				return err
			}
			j.number = strconv.FormatInt(j.folder.jobs.Add(1), 10)
		}
		err = j.attach(ctx, "start", progress)
		if !first || j.status.gone == "" || try == tries {
			return err
		}
		j.sent, j.finished = false, false // the folder was gone before the job was first sent, so that has not run
	}
}

func (j *job) stop(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	err := j.conn.withReconnect(ctx, func(progress func()) error { return j.attach(ctx, "stop", progress) })
	if err != nil && !j.finished && !j.status.exited {
		return errors.New("the command could not be stopped, and may still be running there")
	}
	return nil
}

// attach has job.sh start, follow or stop the job.
func (j *job) attach(ctx context.Context, action string, progress func()) error {
	if j.sent {
		j.folder.resent.Store(true)
	}
	j.status = jobStatus{output: &j.stdout}
	code, err := j.conn.execute(ctx, task{
		script: withoutComments(jobScript), args: j.args(action), root: j.cmd.Root, stdout: &j.status, stderr: &j.stderr,
		onSend: func() { j.sent = true }, onBegin: progress,
	})
	if err != nil {
		return err
	}
	if code > 128 { // the job need not have died with it
		return fmt.Errorf("%w: the shell that followed the command was killed", ErrLinkLost)
	}
	j.finished = true
	j.folder.noteCollected(j.number)
	switch s := j.status; {
	case s.gone != "":
		j.folder.gone.Store(true)
		return fmt.Errorf("%w: %s", ErrOutcomeUnknown, s.gone)
	case s.unknown != "":
		return fmt.Errorf("%w: %s", ErrOutcomeUnknown, s.unknown)
	case s.exited && code != 0:
		return fmt.Errorf("the command exited with status %d, but its output could not be read", s.code)
	case s.full != "":
		return fmt.Errorf("the command exited with status %d, but some of its output is lost: %s is full", s.code, s.full)
	case s.exited || s.unstarted:
		return nil
	}
	return fmt.Errorf("run a detached command: %s", bytes.TrimSpace(j.status.complaint))
}

func (j *job) args(action string) []string {
	var supervisor, script, input string
	if action == "start" {
		supervisor, script = withoutComments(superviseScript), j.cmd.Script
		input = strings.NewReplacer(`\`, `\\`, "\x00", `\0000`).Replace(string(j.cmd.Stdin))
	}
	return []string{
		action, j.folder.path, j.folder.boot, j.number, j.folder.takeCollected(),
		strconv.Itoa(j.stdout.count), strconv.Itoa(j.stderr.count), strconv.Itoa(maxOutput), supervisor, script, input,
	}
}

// A countingWriter counts the output that the client has, and lets a host send no more than it may have kept.
type countingWriter struct {
	to    io.Writer
	count int
}

func (w *countingWriter) Write(p []byte) (int, error) {
	if w.count+len(p) > maxOutput {
		return 0, errors.New("the host sends more output than it was to keep")
	}
	n, err := w.to.Write(p)
	w.count += n
	return n, err
}

// jobStatus is the stdout of one call of job.sh: lines about the job, and then the job's own.
type jobStatus struct {
	output io.Writer
	line   []byte

	gone, unknown, full          string
	unstarted, truncated, exited bool
	code                         int
	complaint                    []byte
}

func (s *jobStatus) Write(p []byte) (int, error) {
	rest := p
	for !s.exited && len(rest) > 0 {
		part, after, whole := bytes.Cut(rest, []byte("\n"))
		s.line, rest = tail(append(s.line, part...), maxPreamble), after
		if whole {
			s.parse(string(s.line))
			s.line = nil
		}
	}
	if len(rest) == 0 {
		return len(p), nil
	}
	n, err := s.output.Write(rest)
	return len(p) - len(rest) + n, err
}

func (s *jobStatus) parse(line string) {
	switch word, value, _ := strings.Cut(line, " "); word {
	case "gone":
		s.gone = value
	case "unknown":
		s.unknown = value
	case "unstarted":
		s.unstarted = true
	case "full":
		s.full = value
	case "truncated":
		s.truncated = true
	case "exit":
		code, err := strconv.Atoi(value)
		s.code, s.exited = code, err == nil
	default:
		s.complaint = tail(append(s.complaint, line+"\n"...), maxPreamble)
	}
}
