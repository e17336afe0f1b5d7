package relay

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/pem"
	"fmt"

	"golang.org/x/crypto/ssh"
)

// A Key is a private key, as OpenSSH stores it.
type Key string

func newKey() (Key, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return "", err
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		return "", err
	}
	return Key(pem.EncodeToMemory(block)), nil
}

func (k Key) public() (ssh.PublicKey, error) {
	signer, err := ssh.ParsePrivateKey([]byte(k))
	if err != nil {
		return nil, fmt.Errorf("the relays' key is damaged: %w", err)
	}
	return signer.PublicKey(), nil
}

// Public returns the public key in base64, or "" if there is none. Its type is ssh-ed25519.
func (k Key) Public() string {
	public, err := k.public()
	if err != nil {
		return ""
	}
	return base64.StdEncoding.EncodeToString(public.Marshal())
}
