package archive

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"golang.org/x/crypto/ssh"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/textfile"
)

const maxKeyFile = 1 << 20

func readKeyFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := textfile.Read(file, maxKeyFile)
	// After an SSH key, a bare CR would make the next key a part of its comment.
	return []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))), err
}

// No error here shows a key, as it may be a private one.
var errNoRecipient = hint.Add(errors.New("it is not a public key of age, or of SSH of type ed25519 or rsa"),
	"give one that starts with age1, ssh-ed25519 or ssh-rsa, or a file with one on each line")

//nolint:staticcheck // age would have only post-quantum keys, but users have the others too
func parseRecipient(text string) (age.Recipient, error) {
	if recipient, err := agessh.ParseRecipient(text); err == nil {
		return recipient, nil
	}
	if recipients, err := age.ParseRecipients(strings.NewReader(text)); err == nil && len(recipients) == 1 {
		return recipients[0], nil
	}
	return nil, errNoRecipient
}

// ParseRecipients takes public keys of age or SSH, and files with one on each line.
func ParseRecipients(values []string) (recipients []age.Recipient, err error) {
	for i, value := range values {
		more, err := recipientsOf(strings.TrimSpace(value))
		if err != nil {
			return nil, fmt.Errorf("recipient %d: %w", i+1, err)
		}
		recipients = append(recipients, more...)
	}
	if len(recipients) > 0 { // age refuses some mixtures, which should not show only once a snapshot has been taken
		_, err = age.Encrypt(io.Discard, recipients...)
	}
	return recipients, err
}

func recipientsOf(value string) (recipients []age.Recipient, err error) {
	if _, err := os.Stat(value); err != nil {
		recipient, err := parseRecipient(value)
		return []age.Recipient{recipient}, err
	}
	text, err := readKeyFile(value)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", value, err)
	}
	for i, line := range strings.Split(string(text), "\n") {
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		recipient, err := parseRecipient(line)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", value, i+1, err)
		}
		recipients = append(recipients, recipient)
	}
	if recipients == nil { // or the backup would not be encrypted at all
		return nil, fmt.Errorf("%s has no key", value)
	}
	return recipients, nil
}

// ReadIdentities reads files with private keys of age or SSH. ask is for an SSH key's passphrase, and may be nil.
func ReadIdentities(paths []string, ask func(question string) (string, error)) (identities []age.Identity, err error) {
	for _, path := range paths {
		more, err := identitiesIn(path, ask)
		if err != nil {
			return nil, fmt.Errorf("identity %s: %w", path, err)
		}
		identities = append(identities, more...)
	}
	return identities, nil
}

func identitiesIn(path string, ask func(question string) (string, error)) ([]age.Identity, error) {
	text, err := readKeyFile(path)
	if err != nil {
		return nil, err
	}
	if identities, err := age.ParseIdentities(bytes.NewReader(text)); err == nil {
		return identities, nil
	}
	identity, err := agessh.ParseIdentity(text)
	if locked, is := errors.AsType[*ssh.PassphraseMissingError](err); is && locked.PublicKey != nil {
		identity, err = agessh.NewEncryptedSSHIdentity(locked.PublicKey, text, func() ([]byte, error) {
			if ask == nil {
				return nil, errors.New(path + " has a passphrase, and there is no terminal to ask on")
			}
			passphrase, err := ask("passphrase for " + path + ": ")
			return []byte(passphrase), err
		})
	}
	if err != nil {
		return nil, errors.New("it is not a private key of age, or of OpenSSH of type ed25519 or rsa")
	}
	return []age.Identity{identity}, nil
}
