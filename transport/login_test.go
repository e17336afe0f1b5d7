package transport

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/yurtfleet/yurtfleet/test/sshd"
)

func newKey(t *testing.T) crypto.Signer {
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	return key
}

func publicOf(t *testing.T, key crypto.Signer) ssh.PublicKey {
	public, err := ssh.NewPublicKey(key.Public())
	require.NoError(t, err)
	return public
}

func encrypted(t *testing.T, key crypto.Signer) string {
	block, err := ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte("sesame"))
	require.NoError(t, err)
	return tempFile(t, string(pem.EncodeToMemory(block)))
}

// startAgent returns the ssh_config line for an agent with some strangers' keys and then these.
func startAgent(t *testing.T, strangers int, keys ...crypto.Signer) string {
	for range strangers {
		keys = append([]crypto.Signer{newKey(t)}, keys...)
	}
	ring := agent.NewKeyring()
	for _, key := range keys {
		require.NoError(t, ring.Add(agent.AddedKey{PrivateKey: key}))
	}
	dir, err := os.MkdirTemp("", "agent") // short enough for a socket
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	listener := listen(t, "unix", filepath.Join(dir, "socket"))
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() { _, _ = agent.ServeAgent(ring, conn), conn.Close() }()
		}
	}()
	return "IdentityAgent " + listener.Addr().String() + "\n"
}

func TestKeys(t *testing.T) {
	t.Parallel()
	s := sshd.Start(t)
	key := newKey(t)
	s.Authorize(t, publicOf(t, key))
	publicFile := tempFile(t, string(ssh.MarshalAuthorizedKey(publicOf(t, key))))
	encrypted, file := encrypted(t, key), "IdentityFile "+s.KeyFile+"\n"
	for name, c := range map[string]struct{ config, failure string }{
		"file, empty agent":        {config: file + startAgent(t, 0)},
		"file, dead agent":         {config: file + "IdentityAgent " + t.TempDir() + "/gone"},
		"file, full agent":         {config: file + startAgent(t, 10)},
		"file after bad ones":      {config: "IdentityFile ~/missing\nIdentityFile " + tempFile(t, "junk") + "\nIdentityFile " + encrypted + "\n" + file},
		"agent":                    {config: startAgent(t, 2, key)},
		"encrypted file in agent":  {config: "IdentityFile " + encrypted + "\n" + startAgent(t, 10, key)},
		"public file picks a key":  {config: "IdentitiesOnly yes\nIdentityFile " + publicFile + "\n" + startAgent(t, 10, key)},
		"identities only":          {"IdentitiesOnly yes\n" + startAgent(t, 0, key), "tried nothing; the host accepts publickey"},
		"encrypted, no terminal":   {"IdentityFile " + encrypted, "hint: load it into the agent"},
		"too many keys":            {startAgent(t, 10), "Too many authentication failures"},
		"no algorithm in common":   {file + "Ciphers 3des-cbc", "no common algorithm"},
		"only unknown algorithms":  {file + "Ciphers rot13", "Ciphers leaves no algorithm"},
		"older name of curve25519": {config: file + "KexAlgorithms curve25519-sha256@libssh.org"},
		"like Debian's":            {config: file + "Include ~/none/*.conf\nHost *\n SendEnv LANG LC_*\n HashKnownHosts yes\n GSSAPIAuthentication yes"},
		"like macOS's":             {config: file + "Host *\n SendEnv LANG LC_*\n UseKeychain yes\n AddKeysToAgent yes"},
		"like Fedora's": {config: file + "Host .host unix/* vsock/*\n ProxyCommand systemd-ssh-proxy %h %p\nMatch final all\n GSSAPIAuthentication yes\n Include " +
			tempFile(t, "Ciphers aes256-gcm@openssh.com,aes256-ctr\nMACs umac-128-etm@openssh.com,hmac-sha2-256\nGSSAPIKexAlgorithms gss-curve25519-sha256-\n"+
				"KexAlgorithms sntrup761x25519-sha512,curve25519-sha256\nPubkeyAcceptedAlgorithms ssh-ed25519\nRequiredRSASize 2048")},
	} {
		t.Run(name, func(t *testing.T) {
			err := logIn(t.Context(), newDialer(t, Options{}), Target{Address: s.Addr, Port: s.Port, ConfigFile: tempFile(t, c.config)})
			if c.failure == "" {
				require.NoError(t, err)
				return
			}
			require.ErrorContains(t, err, c.failure)
			require.NotErrorIs(t, err, ErrUnreachable)
		})
	}

	d, target := newDialer(t, Options{}), Target{Address: s.Addr, Port: s.Port}
	write(t, filepath.Join(d.local.home, ".ssh/id_ed25519"), read(t, s.KeyFile))
	require.NoError(t, logIn(t.Context(), d, target), "a default file")
	target.Key = []byte(read(t, s.KeyFile))
	require.NoError(t, logIn(t.Context(), newDialer(t, Options{}), target), "a key by content")
	target.KeyFile = "~/missing"
	require.ErrorContains(t, logIn(t.Context(), d, target), "read private key")
	require.NoError(t, logIn(t.Context(), d, Target{Address: "box", ConfigFile: tempFile(t, s.SSHConfig("box"))}), "an alias")
}

func TestEncryptedKeyIsAskedForOnceAndOnlyIfAccepted(t *testing.T) {
	t.Parallel()
	s := sshd.Start(t)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	target := targetOf(s)
	target.KeyFile = encrypted(t, key)
	var prompts atomic.Int32
	d := newDialer(t, Options{Prompt: func(string) (string, error) { prompts.Add(1); return "sesame", nil }})
	require.ErrorContains(t, logIn(t.Context(), d, target), "refused")
	require.Zero(t, prompts.Load())

	s.Authorize(t, publicOf(t, key))
	require.NoError(t, together(5, func(int) error { return logIn(t.Context(), d, target) }))
	require.EqualValues(t, 1, prompts.Load())

	d = newDialer(t, Options{Prompt: func(string) (string, error) { return "wrong", nil }})
	require.ErrorContains(t, logIn(t.Context(), d, target), "wrong passphrase")

	ctx, cancel := context.WithCancel(t.Context())
	d = newDialer(t, Options{Prompt: func(string) (string, error) { cancel(); <-t.Context().Done(); return "", nil }})
	require.ErrorIs(t, logIn(ctx, d, target), context.Canceled)
}

func TestPasswords(t *testing.T) {
	t.Parallel()
	for name, config := range map[string][]string{
		"password":             {"PasswordAuthentication yes"},
		"keyboard-interactive": {"KbdInteractiveAuthentication yes"},
		"both":                 {"PasswordAuthentication yes", "KbdInteractiveAuthentication yes"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := sshd.Start(t, sshd.WithAccount(sshd.Account{}), sshd.Config(append(config, "UsePAM yes")...))
			target := Target{Address: s.Addr, Port: s.Port, User: s.User, Password: "wrong"}
			err := logIn(t.Context(), newDialer(t, Options{}), target)
			require.ErrorContains(t, err, "refused")
			require.NotErrorIs(t, err, ErrUnreachable)
			requireLogged(t, s, "Connection closed by authenticating user", 1)
			requireLogged(t, s, "Failed ", 1)

			target.Password, target.ConfigFile = sshd.Password, tempFile(t, startAgent(t, 10))
			require.NoError(t, logIn(t.Context(), newDialer(t, Options{}), target))

			target.Password, target.ConfigFile = "", ""
			prompts := 0
			d := newDialer(t, Options{Prompt: func(string) (string, error) { prompts++; return sshd.Password, nil }})
			require.NoError(t, logIn(t.Context(), d, target))
			require.NoError(t, logIn(t.Context(), d, target))
			require.Equal(t, 1, prompts)
		})
	}
}
