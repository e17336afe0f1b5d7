package sshd

import (
	"fmt"
	"os/exec"
	"testing"
)

// StartSite starts a host at 192.168.1.21:22 in a network of its own, and a
// gateway into that network, which a ProxyCommand in its SSHConfig reaches. It needs root.
func StartSite(t testing.TB, opts ...Option) (host, gateway *Server) {
	t.Helper()
	unshare, nsenter, ip, nc := program(t, "unshare"), program(t, "nsenter"), program(t, "ip"), program(t, "nc")
	if out, err := exec.CommandContext(t.Context(), unshare, "--net", "true").CombinedOutput(); err != nil {
		t.Skipf("needs root, for a network namespace: %s", out)
	}
	const network = `"$0" link set lo up && "$0" address add 192.168.1.21/32 dev lo && exec "$@"`
	host = Start(t, append(opts, func(s *setup) {
		s.address, s.port, s.network = "192.168.1.21", 22, []string{unshare, "--net", "sh", "-c", network, ip}
	})...)
	enter := fmt.Sprintf("--net=/proc/%d/ns/net", host.pid)
	gateway = Start(t, func(s *setup) { s.network = []string{nsenter, enter} })
	gateway.proxy = fmt.Sprintf("%s %s %s %%h %%p", nsenter, enter, nc)
	return host, gateway
}
