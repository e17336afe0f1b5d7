package transport

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/yurtfleet/yurtfleet/test/sshd"
)

func TestReverseTunnel(t *testing.T) {
	t.Parallel()
	s := sshd.Start(t)
	byAddress := read(t, s.KnownHosts)
	lines := strings.SplitAfter(byAddress, "\n")
	keyIn := func(line string) ssh.PublicKey {
		_, _, key, _, _, err := ssh.ParseKnownHosts([]byte(line))
		require.NoError(t, err)
		return key
	}
	own, second, stranger := keyIn(lines[0]), keyIn(lines[1]), publicOf(t, newKey(t))
	for title, c := range map[string]struct {
		pinned                        ssh.PublicKey
		down, hasAddress, unreachable bool
		known, failure                string
	}{
		"its key":                        {pinned: own},
		"its key of another type":        {pinned: second},
		"another key":                    {pinned: stranger, failure: "it was enrolled with"},
		"a new key that the user trusts": {pinned: stranger, known: "till " + string(ssh.MarshalAuthorizedKey(own))},
		"a revoked key":                  {pinned: own, known: "@revoked * " + string(ssh.MarshalAuthorizedKey(own)), failure: "is revoked"},
		"down":                           {pinned: own, down: true, unreachable: true, failure: "till is unreachable: it is off"},
		"down, but on the bench":         {pinned: own, down: true, hasAddress: true},
		"on the bench, and not enrolled": {down: true, hasAddress: true, known: byAddress},
		"another host has its address":   {pinned: stranger, down: true, hasAddress: true, known: byAddress, unreachable: true, failure: "it was enrolled with"},
	} {
		t.Run(title, func(t *testing.T) {
			target := targetOf(s)
			target.KnownHosts = tempFile(t, c.known)
			if !c.hasAddress {
				target.Address, target.ConfigFile = "", tempFile(t, "ProxyJump nowhere.invalid")
			}
			target.Reverse = &ReverseTunnel{Name: "till", Open: func(ctx context.Context) (net.Conn, ssh.PublicKey, error) {
				if c.down {
					return nil, c.pinned, errors.New("it is off")
				}
				conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.HostPort())
				return conn, c.pinned, err
			}}
			err := logIn(t.Context(), newDialer(t, Options{}), target)
			require.Equal(t, c.known, read(t, target.KnownHosts))
			if c.failure == "" {
				require.NoError(t, err)
				return
			}
			require.ErrorContains(t, err, c.failure)
			require.Equal(t, c.unreachable, errors.Is(err, ErrUnreachable))
		})
	}
}
