package transport

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

// agentTimeout keeps a hung agent from holding up the keys in files.
const agentTimeout = 5 * time.Second

// offer is a key to try. Only an encrypted key has no signer.
type offer struct {
	id     *identity
	signer ssh.Signer
	cert   *certificate // shown in place of the key, if set
}

func (o offer) name() string {
	if o.cert != nil {
		return o.cert.path
	}
	return o.id.name
}

// givenKeys reads the Target's own keys. Unlike with ssh_config's, a missing one is an error.
func (d *Dialer) givenKeys(c credentials) ([]*identity, error) {
	var ids []*identity
	if len(c.key) > 0 {
		id, err := d.identityFromContent(c.key)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	if c.keyFile != "" {
		id, err := d.identityFromFile(c.keyFile)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// gatherKeys lists the keys with the likeliest first, since sshd allows six
// tries: those named for this host, then the agent's, then the default files.
func (l *login) gatherKeys(ctx context.Context) []offer {
	held := l.agentKeys(ctx)
	var offers []offer
	add := func(o offer) {
		if !slices.ContainsFunc(offers, func(have offer) bool { return sameKey(have.id.public, o.id.public) }) {
			offers = append(offers, o)
		}
	}
	addFiles := func(ids []*identity) {
		for _, id := range ids {
			i := slices.IndexFunc(held, func(s ssh.Signer) bool { return sameKey(s.PublicKey(), id.public) })
			switch {
			case id.signer == nil && i >= 0:
				add(offer{id: id, signer: held[i]})
			case id.signer != nil || id.encrypted != nil:
				add(offer{id: id, signer: id.signer})
			default:
				l.note(fmt.Errorf("%s can be used only through an agent, and none holds it", id.name))
			}
		}
	}
	addFiles(l.given)
	addFiles(l.readKeys(l.files))
	if !l.identitiesOnly {
		for _, signer := range held {
			add(agentOffer(signer))
		}
	}
	addFiles(l.readKeys(l.defaultFiles))
	return append(l.certified(offers, held), offers...)
}

func agentOffer(signer ssh.Signer) offer {
	public := signer.PublicKey()
	return offer{id: &identity{name: "agent key " + ssh.FingerprintSHA256(public), public: public}, signer: signer}
}

// certified pairs each certificate with its key, which even under IdentitiesOnly may be the agent's.
func (l *login) certified(keys []offer, held []ssh.Signer) []offer {
	keys = slices.Clone(keys)
	for _, signer := range held {
		keys = append(keys, agentOffer(signer))
	}
	var offers []offer
	for _, cert := range l.readCertificates() {
		if slices.ContainsFunc(offers, func(o offer) bool { return sameKey(o.cert, cert) }) {
			continue
		}
		i := slices.IndexFunc(keys, func(o offer) bool { return cert.certifies(o.id) || sameKey(o.id.public, cert) })
		if i < 0 {
			l.note(fmt.Errorf("%s was not offered: no file or agent has its key", cert.path))
			continue
		}
		offers = append(offers, offer{keys[i].id, keys[i].signer, &cert})
	}
	return offers
}

func (l *login) readKeys(paths []string) []*identity {
	var ids []*identity
	for _, path := range paths {
		id, err := l.dialer.identityFromFile(path)
		if err == nil {
			ids = append(ids, id)
		} else if !errors.Is(err, fs.ErrNotExist) || slices.Contains(l.files, path) {
			l.note(err)
		}
	}
	return ids
}

// agentKeys returns signers that work until ctx ends.
func (l *login) agentKeys(ctx context.Context) []ssh.Signer {
	if l.agent == "" {
		return nil
	}
	conn, err := (&net.Dialer{Timeout: agentTimeout}).DialContext(ctx, "unix", l.agent)
	var signers []ssh.Signer
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(agentTimeout))
		signers, err = agent.NewClient(conn).Signers()
		_ = conn.SetDeadline(time.Time{}) // signing may wait for a touch
	}
	if err != nil {
		l.note(fmt.Errorf("the agent does not answer: %w", err))
	}
	return signers
}

// signer returns the signer for an offer, with its certificate if it has one, or nil if it cannot be used.
func (l *login) signer(ctx context.Context, o offer) ssh.Signer {
	signer := l.keySigner(ctx, o)
	if signer == nil || o.cert == nil || sameKey(signer.PublicKey(), o.cert) {
		return signer
	}
	signer, err := ssh.NewCertSigner(o.cert.Certificate, signer)
	l.note(err)
	return signer
}

// keySigner returns the signer for an offer's key, or nil for an encrypted key that cannot be decrypted.
func (l *login) keySigner(ctx context.Context, o offer) ssh.Signer {
	if o.signer != nil {
		return o.signer
	}
	decrypt := func() (signer ssh.Signer, err error) {
		if l.canAsk() {
			defer l.pause()()
			t := l.dialer.terminal
			signer, err = withTerminal(ctx, t, func() (ssh.Signer, error) { return o.id.decrypt(t.prompt) })
		} else {
			err = hint.Add(fmt.Errorf("%s is encrypted, and there is no terminal to ask for its passphrase", o.id.name),
				"load it into the agent with ssh-add")
		}
		l.note(err)
		return signer, err
	}
	if o.id.public != nil {
		return lazySigner{o.id.public, decrypt}
	}
	signer, _ := decrypt() // the failure is noted, and the next key may do
	return signer
}
