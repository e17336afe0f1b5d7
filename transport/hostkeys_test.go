package transport

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/yurtfleet/yurtfleet/test/sshd"
)

func TestKnownHosts(t *testing.T) {
	t.Parallel()
	s := sshd.Start(t)
	name := fmt.Sprintf("[%s]:%d", s.Addr, s.Port)
	keys := strings.SplitAfter(strings.ReplaceAll(read(t, s.KnownHosts), name, ""), "\n")
	ed25519, ecdsa := keys[0], keys[1]
	stranger := " " + string(ssh.MarshalAuthorizedKey(publicOf(t, newKey(t))))
	const strict = "StrictHostKeyChecking yes"
	for title, c := range map[string]struct{ known, config, added, failure string }{
		"new":                   {added: name + ed25519},
		"new, no last break":    {known: "# note", added: "\n" + name + ed25519},
		"new, alias":            {config: "HostKeyAlias Till", added: "till" + ed25519},
		"new, strict":           {config: strict, failure: "is unknown"},
		"new, ask":              {config: "StrictHostKeyChecking ask", failure: "is unknown"},
		"only ed25519":          {known: name + ed25519, config: strict},
		"only ecdsa":            {known: name + ecdsa, config: strict},
		"among junk":            {known: "junk\nx ssh-rsa ???\n" + name + stranger + "a," + name + ed25519, config: strict},
		"wildcard":              {known: "[127.*]:*" + ed25519, config: strict},
		"negated":               {known: "*,!" + s.Addr + ",!" + name + ed25519, config: strict, failure: "is unknown"},
		"changed":               {known: "\n" + name + stranger, config: "StrictHostKeyChecking no", failure: "file:2\nhint: "},
		"changed, hashed":       {known: knownhosts.HashHostname(name) + stranger, failure: "has changed"},
		"revoked":               {known: name + ed25519 + "@revoked *" + ed25519, failure: "is revoked"},
		"without the port":      {known: s.Addr + ecdsa, config: strict},
		"authority, accept-new": {known: "@cert-authority *" + stranger, config: "StrictHostKeyChecking accept-new", added: name + ed25519},
		"authority":             {known: "@cert-authority *" + stranger, failure: "@cert-authority"},
	} {
		t.Run(title, func(t *testing.T) {
			target := targetOf(s)
			target.KnownHosts, target.ConfigFile = tempFile(t, c.known), tempFile(t, c.config)
			err := logIn(t.Context(), newDialer(t, Options{}), target)
			require.Equal(t, c.known+c.added, read(t, target.KnownHosts))
			if c.failure == "" {
				require.NoError(t, err)
				return
			}
			require.ErrorContains(t, err, c.failure)
			require.NotErrorIs(t, err, ErrUnreachable)
		})
	}
}

func TestNewKeyIsRecordedOnce(t *testing.T) {
	t.Parallel()
	d, target := newDialer(t, Options{}), targetOf(sshd.Start(t))
	target.ConfigFile = tempFile(t, "HashKnownHosts yes")
	require.NoError(t, together(5, func(int) error { return logIn(t.Context(), d, target) }))
	file := filepath.Join(d.local.home, ".ssh/known_hosts")
	require.Regexp(t, `^\|1\|\S+ ssh-ed25519 \S+\n$`, read(t, file))

	target.StrictHostKeys = true
	require.ErrorContains(t, logIn(t.Context(), newDialer(t, Options{}), target), "is unknown")
	target.KnownHosts = file
	require.NoError(t, logIn(t.Context(), newDialer(t, Options{}), target))
}

func TestHostKeysBehindJumpHosts(t *testing.T) {
	t.Parallel()
	berlin, paris, s := sshd.Start(t), sshd.Start(t), sshd.Start(t)
	name := func(s *sshd.Server) string { return fmt.Sprintf("[%s]:%d", s.Addr, s.Port) }
	stranger := " " + string(ssh.MarshalAuthorizedKey(publicOf(t, newKey(t))))
	gateways := read(t, berlin.KnownHosts) + read(t, paris.KnownHosts)
	target := targetOf(s)
	target.ConfigFile = tempFile(t, berlin.SSHConfig("berlin")+paris.SSHConfig("paris"))
	try := func(jump, known string) error {
		target.Jump, target.KnownHosts = jump, tempFile(t, gateways+known)
		return logIn(t.Context(), newDialer(t, Options{}), target)
	}

	// Other hosts have this address here and in Berlin.
	others := name(s) + stranger + name(s) + "/via/" + name(berlin) + stranger
	require.ErrorContains(t, try("berlin", others), "has changed")
	require.NoError(t, try("paris", others))
	require.Contains(t, read(t, target.KnownHosts), name(s)+"/via/"+name(paris)+" ssh-ed25519 ")

	target.StrictHostKeys = true
	require.NoError(t, try("paris", read(t, s.KnownHosts)), "a key that ssh recorded")
	require.ErrorContains(t, try("paris", others), "is unknown")

	target.StrictHostKeys, target.Address = false, "localhost"
	require.ErrorContains(t, try("paris", fmt.Sprintf("[localhost]:%d", s.Port)+stranger), "has changed", "a name binds on any route")
}
