package transport

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"
)

// localCommand is a command from ssh_config, run as ssh would run it.
func localCommand(ctx context.Context, command string) *exec.Cmd {
	words := []string{cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-c", command}
	if split, err := splitWords(command); runtime.GOOS == "windows" && err == nil && len(split) > 0 {
		words = split
	}
	return exec.CommandContext(ctx, words[0], words[1:]...)
}

// resolveProxy returns the ProxyCommand, if that is how the host is reached.
func (d *Dialer) resolveProxy(s *settings, r Route) (string, error) {
	line := s.values["proxyjump"]
	if line == nil || line.keyword != "proxycommand" || strings.EqualFold(line.text, "none") {
		return "", nil
	}
	if s.flag("proxyusefdpass", false) {
		return "", s.unsupported(s.values["proxyusefdpass"])
	}
	command, err := d.local.expandCommand(line.text, s, r)
	if err != nil {
		return "", fmt.Errorf("%s: %s: %w", line.origin, line.spelling, err)
	}
	return command, nil
}

// proxyName identifies a ProxyCommand by its hash, as the command may hold a secret.
func proxyName(command string) string {
	sum := sha256.Sum256([]byte(command))
	return fmt.Sprintf("ProxyCommand#%x", sum[:6])
}

// proxy is the stdin and stdout of a ProxyCommand.
type proxy struct {
	net.Conn // our end of a pipe to the command
	stop     context.CancelFunc
	failure  chan error // receives the command's exit error before the pipe closes
}

func startProxy(ctx context.Context, command string) (net.Conn, error) {
	if runtime.GOOS != "windows" {
		command = "exec " + command
	}
	ctx, stop := context.WithCancel(ctx)
	cmd := localCommand(ctx, command)
	near, far := net.Pipe()
	var stderr lastWords
	cmd.Stdout, cmd.Stderr = far, &stderr
	stdin, err := cmd.StdinPipe()
	// The end of its input lets it clean up. It is killed if that takes long.
	cmd.Cancel, cmd.WaitDelay = func() error { return stdin.Close() }, time.Second
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		stop()
		return nil, fmt.Errorf("start the ProxyCommand: %w", err)
	}
	p := &proxy{Conn: near, stop: stop, failure: make(chan error, 1)}
	go func() { _, _ = io.Copy(stdin, far) }()
	go func() {
		status := cmp.Or(cmd.Wait(), errors.New("exit status 0"))
		failure := fmt.Errorf("the ProxyCommand ended (%s): %q", status.Error(), strings.TrimSpace(string(stderr)))
		if ctx.Err() == nil && failedLocally(cmd.ProcessState, string(stderr)) {
			failure = localError{failure, proxyHint}
		}
		p.failure <- failure
		_ = far.Close()
	}()
	return p, nil
}

func (p *proxy) Read(buffer []byte) (int, error) {
	n, err := p.Conn.Read(buffer)
	return n, p.explain(err)
}

func (p *proxy) Write(data []byte) (int, error) {
	n, err := p.Conn.Write(data)
	return n, p.explain(err)
}

func (p *proxy) explain(err error) error {
	if err == nil {
		return nil
	}
	select {
	case err = <-p.failure:
		p.failure <- err
	default:
	}
	return err
}

func (p *proxy) Close() error {
	p.stop()
	return p.Conn.Close()
}

// lastWords keeps the last bytes that were written to it.
type lastWords []byte

func (w *lastWords) Write(p []byte) (int, error) {
	*w = tail(append(*w, p...), maxPreamble)
	return len(p), nil
}
