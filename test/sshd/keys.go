package sshd

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
)

// Authorize lets another key log in.
func (s *Server) Authorize(t testing.TB, key ssh.PublicKey) {
	t.Helper()
	old, err := os.ReadFile(filepath.Join(s.dir, "authorized_keys"))
	require.NoError(t, err)
	s.write(t, "authorized_keys", string(old)+string(ssh.MarshalAuthorizedKey(key)), 0o644)
}

// writeKeys makes the user's and the host's keys, and returns the host's public ones.
func (s *Server) writeKeys(t testing.TB) []string {
	write := func(name string, key crypto.Signer) string {
		block, err := ssh.MarshalPrivateKey(key, "")
		require.NoError(t, err)
		s.write(t, name, string(pem.EncodeToMemory(block)), 0o600)
		public, err := ssh.NewPublicKey(key.Public())
		require.NoError(t, err)
		return string(ssh.MarshalAuthorizedKey(public))
	}
	_, user, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	_, first, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	second, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	s.write(t, "authorized_keys", write("id", user), 0o644)
	return []string{write("host_ed25519", first), write("host_ecdsa", second)}
}
