package archive

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
)

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func ageKey(t *testing.T) (public, privateFile string) {
	identity, err := age.GenerateX25519Identity() //nolint:staticcheck // the kind that most users have
	require.NoError(t, err)
	return identity.Recipient().String(), writeFile(t, "\ufeff# from Notepad\r\n"+identity.String()+"\r\n")
}

func sshKey(t *testing.T, passphrase string) (public, privateFile string) {
	key, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	if passphrase != "" {
		block, err = ssh.MarshalPrivateKeyWithPassphrase(private, "", []byte(passphrase))
	}
	require.NoError(t, err)
	wrapped, err := ssh.NewPublicKey(key)
	require.NoError(t, err)
	return string(bytes.TrimSpace(ssh.MarshalAuthorizedKey(wrapped))) + " ops@example", writeFile(t, string(pem.EncodeToMemory(block)))
}

func encrypt(t *testing.T, content []byte, to ...string) (string, error) {
	recipients, err := ParseRecipients(to)
	require.NoError(t, err)
	keys := map[string][]byte{}
	for _, name := range append(SharedKeys(), EncryptionKey) {
		keys[name] = []byte("the key " + name)
	}
	path := filepath.Join(t.TempDir(), "b.tar.age")
	return path, CreateBackup(Destination{Path: path, Recipients: recipients}, NewManifest("sha256:00", nil), keys, int64(len(content)), func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

func open(path, passphrase string, identityFiles ...string) (*Backup, error) {
	identities, err := ReadIdentities(identityFiles, func(string) (string, error) { return passphrase, nil })
	if err != nil {
		return nil, err
	}
	return OpenBackup(path, identities...)
}

func TestEachRecipientOpensAnEncryptedBackup(t *testing.T) {
	agePublic, agePrivate := ageKey(t)
	plainPublic, plainPrivate := sshKey(t, "")
	lockedPublic, lockedPrivate := sshKey(t, "open sesame")
	path, err := encrypt(t, snapshot(), agePublic, writeFile(t, "\ufeff# the team\r\n"+strings.TrimSpace(plainPublic)+" me@home\r\r  "+lockedPublic))
	require.NoError(t, err)
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.NotContains(t, string(whole), "the key")

	for _, private := range []string{agePrivate, plainPrivate, lockedPrivate} {
		b, err := open(path, "open sesame", private)
		require.NoError(t, err)
		assert.Equal(t, 2, b.Format)
		assert.Equal(t, "the key encryption.yaml", string(b.Keys[EncryptionKey]))
		decrypted, err := os.ReadFile(b.Snapshot.Path)
		require.NoError(t, err)
		assert.Equal(t, snapshot(), decrypted, "and no key")
		require.NoError(t, b.Close())
		assert.NoFileExists(t, b.Snapshot.Path)
	}
}

func TestAPostQuantumKeyWorksAlone(t *testing.T) {
	identity, err := age.GenerateHybridIdentity()
	require.NoError(t, err)
	path, err := encrypt(t, snapshot(), identity.Recipient().String())
	require.NoError(t, err)
	identities, err := ReadIdentities([]string{writeFile(t, identity.String())}, nil)
	require.NoError(t, err)
	backup, err := OpenBackup(path, identities...)
	require.NoError(t, err)
	require.NoError(t, backup.Close())

	weaker, _ := ageKey(t)
	_, err = ParseRecipients([]string{identity.Recipient().String(), weaker})
	require.ErrorContains(t, err, "post-quantum")
}

func TestAnEncryptedBackupThatDoesNotOpenLeavesNothing(t *testing.T) {
	public, private := sshKey(t, "open sesame")
	_, other := ageKey(t)
	path, err := encrypt(t, snapshot(), public)
	require.NoError(t, err)
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	cut, publicFile, scratch := writeFile(t, string(whole[:len(whole)-100])), writeFile(t, public), t.TempDir()
	damaged, err := encrypt(t, snapshot()[1:], public)
	require.ErrorContains(t, err, "its own digest")
	assert.NoFileExists(t, damaged)

	t.Setenv("TMPDIR", scratch)
	for want, c := range map[string]struct {
		path, passphrase string
		identities       []string
	}{
		"--identity":              {path, "", nil},
		"not encrypted to any":    {path, "", []string{other}},
		"password incorrect":      {path, "wrong", []string{private}},
		"it is not a private key": {path, "", []string{publicFile}},
		"cut short or damaged":    {cut, "open sesame", []string{private}},
	} {
		_, err := open(c.path, c.passphrase, c.identities...)
		require.ErrorContains(t, err, want)
	}
	left, _ := os.ReadDir(scratch)
	assert.Empty(t, left)
}

func TestBadRecipientsAreRefusedAndNotShown(t *testing.T) {
	_, private := ageKey(t)
	secret, err := age.GenerateHybridIdentity()
	require.NoError(t, err)
	for value, want := range map[string]string{
		"": "not a public key", secret.String(): "not a public key", "no-such-file.pub": "not a public key",
		private: "file:2: it is not a public key", writeFile(t, "# nobody\n"): "has no key",
	} {
		_, err := ParseRecipients([]string{value})
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "AGE-SECRET")
	}
}
