package sshd

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Dropbear starts dropbear, with these flags, in place of OpenSSH. It has no
// SFTP and reads no Config. It needs WithAccount, for it looks for keys only
// in the user's home.
func Dropbear(flags ...string) Option {
	return func(s *setup) { s.dropbear, s.flags = true, flags }
}

// dropbearCommand returns the command line but for the address.
func (s *Server) dropbearCommand(t testing.TB, flags []string) []string {
	t.Helper()
	command := append([]string{program(t, "dropbear"), "-F", "-E", "-P", filepath.Join(s.dir, "pid")}, flags...)
	for _, name := range []string{"host_ed25519", "host_ecdsa"} {
		key := filepath.Join(s.dir, name)
		out, err := exec.CommandContext(t.Context(), program(t, "dropbearconvert"), "openssh", "dropbear", key, key+".dropbear").CombinedOutput()
		require.NoError(t, err, "%s", out)
		command = append(command, "-r", key+".dropbear")
	}
	require.NoError(t, os.Mkdir(filepath.Join(s.Home, ".ssh"), 0o755))
	require.NoError(t, os.Link(s.AuthorizedKeys, filepath.Join(s.Home, ".ssh/authorized_keys")))
	return command
}
