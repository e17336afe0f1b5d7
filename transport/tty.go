package transport

import (
	"bytes"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync/atomic"

	"golang.org/x/crypto/ssh"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

//go:embed scripts/lend.sh
var lendScript string

// borrowLine takes over the streams of process %[1]d, and then prints %[2]s. The outer shell keeps the terminal open,
// since doas closes all that it inherits.
const borrowLine = `exec 3</proc/%[1]d/fd/0 4>/proc/%[1]d/fd/1 5>/proc/%[1]d/fd/2; kill %[1]d; echo %[2]s; (` +
	readLine + `) <&3 >&4 2>&5 3<&- 4>&- 5>&-; exit`

// tty gives a process a controlling terminal, for sudo's requiretty and for doas's
// password. A terminal would merge stdout with stderr and has no clean end of input,
// so it gets a session of its own, whose shell borrows the streams of the plain one.
type tty struct {
	session *session
	screen  capture    // what the terminal shows; its output begins once the streams are borrowed
	shown   tailBuffer // that output
	keys    io.Writer
	started atomic.Bool
	done    chan struct{}
	exit    error
}

// newSessionWithTTY opens both sessions. Only one caller does so at a time, or each might hold one slot and wait for
// another.
func (k *link) newSessionWithTTY(ctx context.Context) (*session, error) {
	ctx, unbind := k.bind(ctx)
	defer unbind()
	select {
	case k.pairLock <- struct{}{}:
		defer func() { <-k.pairLock }()
	case <-ctx.Done():
		return nil, contextError(ctx)
	}
	s, err := k.newSession(ctx, true)
	if err != nil {
		return nil, err
	}
	second, err := k.newExtraSession(ctx, true, 1)
	if err != nil {
		s.release()
		return nil, fmt.Errorf("becoming root takes a terminal in a second session: %w", err)
	}
	s.tty = &tty{session: second, done: make(chan struct{})}
	s.tty.screen = capture{marker: []byte(rand.Text()), output: &s.tty.shown}
	return s, nil
}

func (t *tty) lendLine() string { return callLine(lendScript, string(t.screen.marker)) }

// cutLenderPID finds the line in which lend.sh prints its process id, and removes it from the preamble.
func (t *tty) cutLenderPID(stdout *capture) (pid int, found bool) {
	before, rest, _ := bytes.Cut(stdout.preamble, t.screen.marker)
	digits, after, whole := bytes.Cut(rest, []byte("\n"))
	pid, err := strconv.Atoi(string(bytes.TrimSpace(digits)))
	if !whole || err != nil {
		return 0, false
	}
	stdout.preamble = slices.Concat(before, after)
	return pid, true
}

// start starts the shell on the terminal, once lend.sh has printed its process id in the plain session.
func (t *tty) start(ctx context.Context, stdout *capture, owner *remoteShell) error {
	if t.started.Load() {
		return nil
	}
	pid, found := t.cutLenderPID(stdout)
	if !found {
		return nil
	}
	s := t.session
	keys, inErr := s.StdinPipe()
	screen, outErr := s.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	_, err := await(ctx, func() (struct{}, error) {
		// Raw, so that no character of a password has a meaning.
		modes := ssh.TerminalModes{ssh.ECHO: 0, ssh.ICANON: 0, ssh.ISIG: 0, ssh.IEXTEN: 0, ssh.IXON: 0, ssh.ISTRIP: 0}
		if err := s.RequestPty("dumb", 24, 80, modes); err != nil {
			return struct{}{}, err
		}
		return struct{}{}, s.Start("exec /bin/sh -c '" + fmt.Sprintf(borrowLine, pid, t.screen.marker) + "'")
	}, nil)
	switch {
	case ctx.Err() != nil:
		return contextError(ctx)
	case errors.Is(err, io.EOF) || s.link.ctx.Err() != nil:
		return errClosedUnused
	case err != nil:
		return hint.Add(fmt.Errorf("%w: that takes a terminal here, and sshd gives none", errNotRoot),
			"see PermitTTY in sshd_config, and no-pty in authorized_keys")
	}
	t.keys = keys
	t.started.Store(true)
	go func() {
		owner.read(screen, terminalStream)
		t.exit = s.Wait()
		close(t.done)
	}()
	return nil
}

// wait returns how the shell ended.
func (t *tty) wait() error {
	<-t.done
	return t.exit
}

// exitedEarly returns a channel that is closed if the shell exits before it has borrowed the streams. Those then stay
// open, so nothing else would end the wait.
func (t *tty) exitedEarly() <-chan struct{} {
	if t == nil || t.screen.begun {
		return nil
	}
	return t.done
}
