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
	lock   chan struct{}
	// answers keeps login passwords, so that a redial does not ask again.
	answers map[string]string
}

func newTerminal(prompt func(string) (string, error)) *terminal {
	return &terminal{prompt: prompt, lock: make(chan struct{}, 1), answers: map[string]string{}}
}

// withTerminal runs interact with exclusive use of the terminal, and of the fields that it guards.
func withTerminal[T any](ctx context.Context, t *terminal, interact func() (T, error)) (T, error) {
	select {
	case t.lock <- struct{}{}:
	case <-ctx.Done():
		var zero T
		return zero, contextError(ctx)
	}
	return await(ctx, func() (T, error) {
		defer func() { <-t.lock }()
		return interact()
	}, nil)
}

// identity is a key in a file or in the Target.
type identity struct {
	name      string
	public    ssh.PublicKey // nil if it is encrypted too
	signer    ssh.Signer    // nil if the key is encrypted, or only the agent has it
	encrypted []byte        // the encrypted key

	// These are guarded by the terminal.
	decrypted ssh.Signer
	failure   error
}

func (d *Dialer) identityFromFile(path string) (*identity, error) {
	return d.keys.get("file "+path, func() (*identity, error) {
		data, err := os.ReadFile(path)
		public, publicErr := os.ReadFile(path + ".pub")
		if isResourceLimit(err) || isResourceLimit(publicErr) { // do not cache half of the key for all hosts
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
		id.encrypted = data
		if missing.PublicKey != nil {
			id.public = missing.PublicKey
		}
	} else if id.public == nil {
		return nil, fmt.Errorf("%s is not a usable private key: %w", name, err)
	}
	return id, nil
}

// decrypt decrypts the key, asking for its passphrase once for all hosts. The caller holds the terminal.
func (id *identity) decrypt(prompt func(string) (string, error)) (ssh.Signer, error) {
	const tries = 3
	for try := 0; id.decrypted == nil && id.failure == nil; try++ {
		if try == tries {
			id.failure = fmt.Errorf("wrong passphrase for %s", id.name)
			break
		}
		passphrase, err := prompt(fmt.Sprintf("Passphrase for %s: ", id.name))
		if err != nil || passphrase == "" {
			id.failure = errors.Join(fmt.Errorf("no passphrase was given for %s", id.name), err)
			break
		}
		id.decrypted, _ = ssh.ParsePrivateKeyWithPassphrase(id.encrypted, []byte(passphrase))
	}
	return id.decrypted, id.failure
}

// lazySigner decrypts its key only once a server has said that it accepts it.
type lazySigner struct {
	public  ssh.PublicKey
	decrypt func() (ssh.Signer, error)
}

func (s lazySigner) PublicKey() ssh.PublicKey { return s.public }

func (s lazySigner) Sign(rand io.Reader, data []byte) (*ssh.Signature, error) {
	return s.SignWithAlgorithm(rand, data, "")
}

func (s lazySigner) SignWithAlgorithm(rand io.Reader, data []byte, algorithm string) (*ssh.Signature, error) {
	signer, err := s.decrypt()
	if err != nil {
		return nil, err
	}
	if signer, ok := signer.(ssh.AlgorithmSigner); ok {
		return signer.SignWithAlgorithm(rand, data, algorithm)
	}
	return signer.Sign(rand, data)
}
