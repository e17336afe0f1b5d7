package transport

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
)

const (
	networkHint = "check this machine's network, VPN and firewall"
	proxyHint   = "run the ProxyCommand of your ssh_config by hand, and mend what it lacks on this machine"
)

// A localError is a failure whose cause lies on this machine.
type localError struct {
	cause error
	hint  string
}

func (e localError) Error() string { return e.cause.Error() }
func (e localError) Unwrap() error { return e.cause }

func blameWorkstation(address string, local localError) error {
	return fmt.Errorf("%w to %s: %w\nhint: %s", ErrWorkstation, address, local.cause, local.hint)
}

// isShortage reports whether this machine ran out of something that other connections give back.
func isShortage(err error) bool { return err != nil && shortageHint(err) != "" }

// shortageHint names the limit that err has met, if any.
func shortageHint(err error) string {
	lookup, _ := errors.AsType[*net.DNSError](err)
	is := func(errno syscall.Errno) bool {
		return errors.Is(err, errno) || (lookup != nil && strings.HasSuffix(lookup.Err, errno.Error())) // it keeps only the text
	}
	switch {
	case is(syscall.EMFILE):
		return filesHint()
	case is(syscall.ENFILE):
		return "raise the system's limit on open files, or end some programs"
	case is(syscall.EAGAIN) && errors.As(err, new(*fs.PathError)): // from a fork, and not from a busy agent
		return "raise the limit on processes (ulimit -u), or lower --concurrency"
	case is(syscall.ENOMEM), is(syscall.ENOBUFS):
		return "free some memory, or lower --concurrency"
	}
	return ""
}

func filesHint() string {
	return fmt.Sprintf("the limit on open files is %d; raise it (ulimit -n), or lower --concurrency", openFileLimit())
}

// classifyDialError makes a localError of a failed TCP dial that says nothing about the host.
func classifyDialError(ctx context.Context, err error) error {
	if hint := shortageHint(err); hint != "" {
		return localError{err, hint}
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		if lookup.IsNotFound { // an answer: a box that is off may well lose its name
			return err
		}
		return localError{err, "check this machine's name servers"}
	}
	if errors.Is(err, syscall.EADDRNOTAVAIL) || errors.Is(err, syscall.EADDRINUSE) {
		return localError{err, "this machine has no free port, or no address of that kind; check both"}
	}
	dial, _ := errors.AsType[*net.OpError](err)
	if errors.Is(err, syscall.EPERM) || (dial != nil && dial.Addr != nil && !hasRoute(ctx, dial.Addr.String())) {
		return localError{err, networkHint}
	}
	return err
}

// hasRoute tells this machine's "unreachable" from a router's. Connecting a UDP socket sends nothing.
func hasRoute(ctx context.Context, address string) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "udp", address)
	if err != nil {
		return false
	}
	_ = conn.Close()
	return true
}

// failedLocally reports whether a ProxyCommand could not be run, was killed, or says that this machine failed it.
func failedLocally(state *os.ProcessState, stderr string) bool {
	const killed, notExecutable, notFound = -1, 126, 127
	if state == nil || slices.Contains([]int{killed, notExecutable, notFound}, state.ExitCode()) {
		return true
	}
	// A remote sshd's reason, as "ssh -W" passes it on.
	if strings.Contains(stderr, "open failed") {
		return false
	}
	return slices.ContainsFunc([]string{
		"too many open files", "cannot fork", "resource temporarily unavailable", "cannot allocate memory", "no buffer space",
		"cannot assign requested address", "temporary failure in name resolution", "network is unreachable", "network is down",
	}, func(sign string) bool { return strings.Contains(strings.ToLower(stderr), sign) })
}
