package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/crypto/ssh"
)

// terminal asks the user one question at a time.
type terminal struct {
	prompt func(string) (string, error)
	turn   chan struct{}
	// answers keeps login passwords, so that a redial does not ask again.
	answers map[string]string
}

func newTerminal(prompt func(string) (string, error)) *terminal {
	return &terminal{prompt: prompt, turn: make(chan struct{}, 1), answers: map[string]string{}}
}

// hold runs talk, which has the terminal and all that it guards to itself.
func hold[T any](ctx context.Context, t *terminal, talk func() (T, error)) (T, error) {
	select {
	case t.turn <- struct{}{}:
	case <-ctx.Done():
		var zero T
		return zero, ended(ctx)
	}
	return await(ctx, func() (T, error) {
		defer func() { <-t.turn }()
		return talk()
	}, nil)
}

// identity is a key in a file or in the Target.
type identity struct {
	name   string
	public ssh.PublicKey // nil if it is encrypted too
	signer ssh.Signer    // nil if the key is encrypted, or only the agent has it
	sealed []byte        // the encrypted key

	// These are guarded by the terminal.
	unsealed ssh.Signer
	failure  error
}

func (d *Dialer) identityFromFile(path string) (*identity, error) {
	return d.keys.get("file "+path, func() (*identity, error) {
		data, err := os.ReadFile(path)
		public, publicErr := os.ReadFile(path + ".pub")
		if isShortage(err) || isShortage(publicErr) { // or half of the key would be kept for all hosts
			return nil, fmt.Errorf("read private key: %w", errors.Join(err, publicErr))
		}
		if err != nil && public == nil {
			return nil, fmt.Errorf("read private key: %w", err)
		}
		return parseIdentity(path, data, public)
	})
}

func (d *Dialer) identityFromContent(data []byte) (*identity, error) {
	return d.keys.get("content "+string(data), func() (*identity, error) {
		return parseIdentity("the given key", data, nil)
	})
}

func parseIdentity(name string, data, public []byte) (*identity, error) {
	id := &identity{name: name}
	signer, err := ssh.ParsePrivateKey(data)
	if err == nil {
		id.signer, id.public = signer, signer.PublicKey()
		return id, nil
	}
	// A public key picks one of the agent's keys, such as one on a token.
	for _, text := range [][]byte{public, data} {
		if key, _, _, _, err := ssh.ParseAuthorizedKey(text); err == nil {
			id.public = key
		}
	}
	if missing, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		id.sealed = data
		if missing.PublicKey != nil {
			id.public = missing.PublicKey
		}
	} else if id.public == nil {
		return nil, fmt.Errorf("%s is not a usable private key: %w", name, err)
	}
	return id, nil
}

// unseal asks for the passphrase once for all hosts. The caller holds the terminal.
func (id *identity) unseal(prompt func(string) (string, error)) (ssh.Signer, error) {
	const tries = 3
	for try := 0; id.unsealed == nil && id.failure == nil; try++ {
		if try == tries {
			id.failure = fmt.Errorf("wrong passphrase for %s", id.name)
			break
		}
		passphrase, err := prompt(fmt.Sprintf("Passphrase for %s: ", id.name))
		if err != nil || passphrase == "" {
			id.failure = errors.Join(fmt.Errorf("no passphrase was given for %s", id.name), err)
			break
		}
		id.unsealed, _ = ssh.ParsePrivateKeyWithPassphrase(id.sealed, []byte(passphrase))
	}
	return id.unsealed, id.failure
}

// lazySigner decrypts its key only once a server has said that it accepts it.
type lazySigner struct {
	public ssh.PublicKey
	unseal func() (ssh.Signer, error)
}

func (s lazySigner) PublicKey() ssh.PublicKey { return s.public }

func (s lazySigner) Sign(rand io.Reader, data []byte) (*ssh.Signature, error) {
	return s.SignWithAlgorithm(rand, data, "")
}

func (s lazySigner) SignWithAlgorithm(rand io.Reader, data []byte, algorithm string) (*ssh.Signature, error) {
	signer, err := s.unseal()
	if err != nil {
		return nil, err
	}
	if signer, ok := signer.(ssh.AlgorithmSigner); ok {
		return signer.SignWithAlgorithm(rand, data, algorithm)
	}
	return signer.Sign(rand, data)
}
