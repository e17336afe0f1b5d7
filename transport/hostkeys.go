package transport

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/yurtfleet/yurtfleet/internal/shell"
)

// trust says how a host's key is checked.
type trust struct {
	name      string   // under which the key is recorded
	plainName string   // under which ssh would have recorded it
	files     []string // the first takes new keys
	strict    bool
	hash      bool
}

// hostKeyNames includes the route in the name, because every site has a
// 192.168.1.21.
func hostKeyNames(e *endpoint, alias string) (name, plain string) {
	if alias != "" {
		return alias, alias
	}
	plain = e.Host
	if e.Port != defaultPort {
		plain = fmt.Sprintf("[%s]:%d", e.Host, e.Port)
	}
	if e.via == nil {
		return plain, plain
	}
	return plain + "/via/" + e.via.trust.name, plain
}

// verifier checks the key of one connection.
type verifier struct {
	trust
	store   *hostFile
	known   []hostEntry // keys that the host must choose from, if there are any
	hints   []hostEntry // keys of what may be another host with the same address
	revoked []hostEntry
	ca      []hostEntry
}

func (d *Dialer) newVerifier(e *endpoint) (*verifier, error) {
	v := &verifier{trust: e.trust}
	var plain []hostEntry
	for i, path := range v.files {
		file, _ := d.hostFiles.get(path, func() (*hostFile, error) { return &hostFile{path: path}, nil })
		if i == 0 {
			v.store = file
		}
		entries, err := file.load()
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			switch {
			case entry.marker == "revoked":
				v.revoked = append(v.revoked, entry)
			case entry.marker != "":
				if entry.matches(v.plainName) {
					v.ca = append(v.ca, entry)
				}
			case entry.matches(v.name):
				v.known = append(v.known, entry)
			case v.plainName != v.name && entry.matches(v.plainName):
				plain = append(plain, entry)
			}
		}
	}
	// A key that ssh recorded without the route binds us too, unless the
	// address is of the kind that repeats from site to site.
	if ip, err := netip.ParseAddr(e.Host); err == nil && (ip.IsPrivate() || !ip.IsGlobalUnicast()) {
		v.hints = plain
	} else if len(v.known) == 0 {
		v.known = plain
	}
	return v, nil
}

// order puts the types of the recorded keys first. Otherwise a host with several
// keys would show one that we have never seen.
func (v *verifier) order(algorithms []string) []string {
	rank := func(algorithm string) int {
		if strings.HasPrefix(algorithm, "rsa-sha2-") {
			algorithm = ssh.KeyAlgoRSA
		}
		ofType := func(e hostEntry) bool { return e.key.Type() == algorithm }
		switch {
		case slices.ContainsFunc(v.known, ofType):
			return 0
		case slices.ContainsFunc(v.hints, ofType):
			return 1
		}
		return 2
	}
	ordered := slices.Clone(algorithms)
	slices.SortStableFunc(ordered, func(a, b string) int { return rank(a) - rank(b) })
	return ordered
}

func (v *verifier) verify(key ssh.PublicKey) error {
	shown := key.Type() + " " + ssh.FingerprintSHA256(key)
	if i := indexOfKey(v.revoked, key); i >= 0 {
		return fmt.Errorf("the host key of %s (%s) is revoked in %s", v.plainName, shown, v.revoked[i].origin())
	}
	known, vouched := v.known, indexOfKey(v.hints, key) >= 0
	if len(known) == 0 {
		switch {
		case vouched && v.strict:
			return nil
		case !vouched && len(v.ca) > 0:
			return fmt.Errorf("%s: @cert-authority applies to %s and is not supported\nhint: add the host's own key to that file",
				v.ca[0].origin(), v.plainName)
		case v.strict:
			return fmt.Errorf("the host key of %s (%s) is unknown, and checking is strict\nhint: verify the key and add it to %s",
				v.name, shown, v.store.path)
		}
		var err error
		if known, err = v.store.record(v.name, key, v.hash); err != nil {
			return fmt.Errorf("record the host key of %s: %w\nhint: choose a known_hosts file that can be written", v.name, err)
		}
	}
	if indexOfKey(known, key) >= 0 {
		return nil
	}
	name := v.name
	if !known[0].matches(name) {
		name = v.plainName
	}
	return fmt.Errorf("the host key of %s has changed: it is now %s, unlike %s\nhint: if the host was reinstalled, run: ssh-keygen -R %s -f %s",
		name, shown, known[0].origin(), shell.Quote(name), shell.Quote(known[0].path))
}

func indexOfKey(entries []hostEntry, key ssh.PublicKey) int {
	return slices.IndexFunc(entries, func(e hostEntry) bool { return sameKey(e.key, key) })
}

func sameKey(a, b ssh.PublicKey) bool {
	return a != nil && b != nil && bytes.Equal(a.Marshal(), b.Marshal())
}
