//go:build unix

package main

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/yurtfleet/yurtfleet/test/sshd"
)

func TestSecretsAreMaskedInEveryOutput(t *testing.T) {
	const secret = `s3cr"et-pass`
	inventory := fmt.Sprintf("ssh: {config: %q, sudoPassword: %q}\nhosts: {edge: [e]}", write(t, "ssh_config", sshd.Start(t).SSHConfig("e")), secret)
	for _, format := range []string{"text", "json"} {
		r := yurtfleet(t.Context(), t, inventory, "exec", "-i", "-", "-v", "-o", format, "--", "echo 'out "+secret+"'; echo 'err "+secret+"' >&2")
		assert.Equal(t, 0, r.status)
		assert.Regexp(t, `(?s)out \*\*\*.*err \*\*\*`, r.stdout+r.stderr)
		assert.NotContains(t, r.stdout+r.stderr, "et-pass")
	}
}

func TestAskingForThePasswordNeedsATerminal(t *testing.T) {
	r := yurtfleet(t.Context(), t, "", "exec", "-i", fleet(t, [4]*sshd.Server{}), "--ask-sudo-password", "--", "true")
	assert.Equal(t, 2, r.status)
	assert.Contains(t, r.stderr, "needs a terminal")
}
