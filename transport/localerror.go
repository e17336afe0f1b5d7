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

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

const (
	networkHint = "check this machine's network, VPN and firewall"
	proxyHint   = "run the ProxyCommand of your ssh_config by hand, and mend what it lacks on this machine"
)

// A localError is a failure whose cause lies on this machine.
type localError struct {
	cause  error
	advice string
}

func (e localError) Error() string { return e.cause.Error() }
func (e localError) Unwrap() error { return e.cause }

// workstationError wraps a local failure as ErrWorkstation, with its hint.
func workstationError(address string, local localError) error {
	return hint.Add(fmt.Errorf("%w to %s: %w", ErrWorkstation, address, local.cause), local.advice)
}

// isResourceLimit reports whether this machine ran out of files, processes or memory, which other connections free as they
// end.
func isResourceLimit(err error) bool { return err != nil && resourceLimitHint(err) != "" }

// resourceLimitHint returns advice for the local limit that caused err, or "" if none did.
func resourceLimitHint(err error) string {
	lookup, _ := errors.AsType[*net.DNSError](err)
	is := func(errno syscall.Errno) bool {
		// A DNSError keeps only the errno's text.
		return errors.Is(err, errno) || (lookup != nil && strings.HasSuffix(lookup.Err, errno.Error()))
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

// classifyDialError wraps a failed TCP dial in a localError if the cause is on this machine, not the host.
func classifyDialError(ctx context.Context, err error) error {
	if advice := resourceLimitHint(err); advice != "" {
		return localError{err, advice}
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		if lookup.IsNotFound { // the name server did answer, and a host that is off may lose its name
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

// hasRoute reports whether this machine has a route to address, to tell a local "unreachable" from a router's.
// Connecting a UDP socket sends nothing.
func hasRoute(ctx context.Context, address string) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "udp", address)
	if err != nil {
		return false
	}
	_ = conn.Close()
	return true
}

// failedLocally reports whether a ProxyCommand could not start, was killed, or printed an error whose cause is on this
// machine.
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
