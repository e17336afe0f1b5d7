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
)

//go:embed scripts/lend.sh
var lendScript string

// borrowLine takes over the streams of process %[1]d, and says %[2]s once it has.
// The outer shell keeps the terminal open, since doas closes all that it inherits.
const borrowLine = `exec 3</proc/%[1]d/fd/0 4>/proc/%[1]d/fd/1 5>/proc/%[1]d/fd/2; kill %[1]d; echo %[2]s; (` +
	readLine + `) <&3 >&4 2>&5 3<&- 4>&- 5>&-; exit`

// tty gives a process a controlling terminal, for sudo's requiretty and for doas's
// password. A terminal would merge stdout with stderr and has no clean end of input,
// so it gets a session of its own, whose shell borrows the streams of the plain one.
type tty struct {
	session *session
	screen  capture // what the terminal shows; its output begins once the streams are borrowed
	keys    io.Writer
	started atomic.Bool
	ended   chan struct{}
	exit    error
}

// newSessionWithTTY opens both sessions. Callers take turns, or each might hold
// one seat and wait for another.
func (k *link) newSessionWithTTY(ctx context.Context) (*session, error) {
	ctx, unbind := k.bind(ctx)
	defer unbind()
	select {
	case k.pairing <- struct{}{}:
		defer func() { <-k.pairing }()
	case <-ctx.Done():
		return nil, ended(ctx)
	}
	s, err := k.newSession(ctx, true)
	if err != nil {
		return nil, err
	}
	second, err := k.newSessionBeside(ctx, true, 1)
	if err != nil {
		s.release()
		return nil, fmt.Errorf("becoming root takes a terminal in a second session: %w", err)
	}
	s.tty = &tty{session: second, screen: capture{marker: []byte(rand.Text())}, ended: make(chan struct{})}
	return s, nil
}

func (t *tty) lendLine() string { return callLine(lendScript, string(t.screen.marker)) }

// takeLender takes the line with which lend.sh names its process out of the noise.
func (t *tty) takeLender(stdout *capture) (pid int, found bool) {
	before, rest, _ := bytes.Cut(stdout.noise, t.screen.marker)
	digits, after, whole := bytes.Cut(rest, []byte("\n"))
	pid, err := strconv.Atoi(string(bytes.TrimSpace(digits)))
	if !whole || err != nil {
		return 0, false
	}
	stdout.noise = slices.Concat(before, after)
	return pid, true
}

// start starts the shell, once the plain session has named the lender.
func (t *tty) start(ctx context.Context, stdout *capture, chunks chan<- chunk) error {
	if t.started.Load() {
		return nil
	}
	pid, found := t.takeLender(stdout)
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
		return ended(ctx)
	case errors.Is(err, io.EOF) || s.link.ctx.Err() != nil:
		return errClosedUnused
	case err != nil:
		return fmt.Errorf("%w: that takes a terminal here, and sshd gives none\nhint: see PermitTTY in sshd_config, and no-pty in authorized_keys", errNotRoot)
	}
	t.keys = keys
	t.started.Store(true)
	go func() {
		readChunks(ctx, screen, &t.screen, chunks)
		t.exit = s.Wait()
		close(t.ended)
	}()
	return nil
}

// wait returns how the shell ended.
func (t *tty) wait() error {
	<-t.ended
	return t.exit
}

// stillborn fires if the shell ends without having borrowed the streams, which then stay open.
func (t *tty) stillborn() <-chan struct{} {
	if t == nil || t.screen.begun {
		return nil
	}
	return t.ended
}
