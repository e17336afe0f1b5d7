package transport

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/test/sshd"
)

func TestCheckLoginSeesWhatAnOpenConnectionDoesNot(t *testing.T) {
	t.Parallel()
	conn, s := dialAccount(t, sshd.Account{Sudoers: sudoFree}, "")
	require.NoError(t, conn.CheckLogin(t.Context()))

	require.NoError(t, os.WriteFile(s.AuthorizedKeys, nil, 0o644))
	require.ErrorAs(t, conn.CheckLogin(t.Context()), new(refusedError))
	assert.Equal(t, "0\n", stdout(t, conn, Command{Script: "id -u", Root: true}))
}

func TestCheckLoginNeedsRoot(t *testing.T) {
	t.Parallel()
	conn, _ := dialAccount(t, sshd.Account{Sudoers: "root ALL=ALL\n"}, "")
	assert.ErrorIs(t, conn.CheckLogin(t.Context()), errNotRoot)
}

func TestCheckLoginOutlastsACut(t *testing.T) {
	t.Parallel()
	target, relay := relayed(t, sshd.Start(t, sshd.WithAccount(sshd.Account{Sudoers: sudoFree})))
	conn := dial(t, target)
	conn.limits.ping = 10 * time.Millisecond
	relay.CutAfter(2000) // in the new connection's login
	require.NoError(t, conn.CheckLogin(t.Context()))
	assert.Greater(t, relay.Connections(), 2)
}
