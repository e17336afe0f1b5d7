package transport

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/shell"
)

// trust says how a host's key is checked.
type trust struct {
	name       string   // under which the key is recorded
	plainName  string   // under which ssh would have recorded it
	principal  string   // the name without port or route, as a certificate has it
	files      []string // the first takes new keys
	signatures []string // the algorithms with which an authority may sign
	strict     bool
	lenient    bool // ssh_config sets StrictHostKeyChecking; unless it is strict, ssh too accepts any new key
	hash       bool
}

// hostKeyNames returns the name under which we record a host's key, and the name that ssh would use. Ours includes the
// jump hosts, because every site has a 192.168.1.21.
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
	store         *hostFile
	known         []hostEntry // if there are any, the host must present one of these
	otherHostKeys []hostEntry // keys of what may be another host with the same address
	revoked       []hostEntry
	authorities   []hostEntry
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
				if entry.marker == "cert-authority" &&
					slices.ContainsFunc([]string{v.name, v.plainName, v.principal}, entry.matches) {
					v.authorities = append(v.authorities, entry)
				}
			case entry.matches(v.name):
				v.known = append(v.known, entry)
			case v.plainName != v.name && entry.matches(v.plainName):
				plain = append(plain, entry)
			case v.principal != v.plainName && entry.matches(v.principal): // ssh also looks without the port
				v.otherHostKeys = append(v.otherHostKeys, entry)
			}
		}
	}
	// A key that ssh recorded without the route counts as known too, unless the address is private, and so may repeat
	// from site to site.
	if ip, err := netip.ParseAddr(e.Host); err == nil && (ip.IsPrivate() || !ip.IsGlobalUnicast()) {
		v.otherHostKeys = append(v.otherHostKeys, plain...)
	} else if len(v.known) == 0 {
		v.known = plain
	}
	return v, nil
}

// order sorts the host key algorithms so that those we can verify come first: certificates, then the types of the
// recorded keys. Otherwise a host with several keys would present one that we have never seen.
func (v *verifier) order(algorithms []string) []string {
	rank := func(algorithm string) int {
		if certified := strings.Contains(algorithm, "-cert-"); certified && len(v.authorities) > 0 {
			return -1
		} else if certified {
			return 3
		}
		if strings.HasPrefix(algorithm, "rsa-sha2-") {
			algorithm = ssh.KeyAlgoRSA
		}
		ofType := func(e hostEntry) bool { return e.key.Type() == algorithm }
		inForce := func(e hostEntry) bool { return ofType(e) && indexOfKey(v.revoked, e.key) < 0 }
		switch {
		case slices.ContainsFunc(v.known, inForce):
			return 0
		case slices.ContainsFunc(v.known, ofType) || slices.ContainsFunc(v.otherHostKeys, ofType):
			return 1
		}
		return 2
	}
	ordered := slices.Clone(algorithms)
	slices.SortStableFunc(ordered, func(a, b string) int { return rank(a) - rank(b) })
	return ordered
}

func (v *verifier) verify(offered ssh.PublicKey) error {
	key, authority := offered, offered
	if cert, ok := offered.(*ssh.Certificate); ok {
		key, authority = cert.Key, cert.SignatureKey
	}
	shown := key.Type() + " " + ssh.FingerprintSHA256(key)
	if i := max(indexOfKey(v.revoked, offered), indexOfKey(v.revoked, key), indexOfKey(v.revoked, authority)); i >= 0 {
		return fmt.Errorf("the host key of %s (%s) is revoked in %s", v.plainName, shown, v.revoked[i].origin())
	}
	// As with ssh, if the certificate is not valid, its key is checked as a plain key.
	certErr := v.checkCertificate(offered)
	if certErr == nil {
		return nil
	}
	known, matchesOther := v.known, indexOfKey(v.otherHostKeys, key) >= 0
	if len(known) == 0 {
		switch {
		case matchesOther && v.strict:
			return nil
		case !matchesOther && len(v.authorities) > 0 && (v.strict || !v.lenient):
			err := fmt.Errorf("the host key of %s (%s) is unknown: the @cert-authority in %s applies, and the host's certificate %w",
				v.plainName, shown, v.authorities[0].origin(), certErr)
			return hint.Add(err, "give the host a valid certificate, or add its own key to that file")
		case v.strict:
			return hint.Addf(fmt.Errorf("the host key of %s (%s) is unknown, and checking is strict", v.name, shown),
				"verify the key and add it to %s", v.store.path)
		}
		var err error
		if known, err = v.store.record(v.name, key, v.hash); err != nil {
			return hint.Add(fmt.Errorf("record the host key of %s: %w", v.name, err),
				"choose a known_hosts file that can be written")
		}
	}
	if indexOfKey(known, key) >= 0 {
		return nil
	}
	name := v.name
	if !known[0].matches(name) {
		name = v.plainName
	}
	changed := fmt.Sprintf("the host key of %s has changed: it is now %s, unlike %s", name, shown, known[0].origin())
	if entries, _ := v.store.load(); indexOfKey(entries, key) >= 0 { // only to improve the error
		other := entries[indexOfKey(entries, key)]
		return hint.Add(fmt.Errorf("%s\nthat is the key of another host: %s",
			changed, strings.TrimSpace(strings.Join(other.patterns, ",")+" in "+other.origin())),
			"if hosts have swapped addresses, correct the inventory, and the keys that are recorded by address")
	}
	return hint.Addf(errors.New(changed),
		"if the host was reinstalled, run: ssh-keygen -R %s -f %s", shell.Quote(name), shell.Quote(known[0].path))
}

func indexOfKey(entries []hostEntry, key ssh.PublicKey) int {
	return slices.IndexFunc(entries, func(e hostEntry) bool { return sameKey(e.key, key) })
}

func sameKey(a, b ssh.PublicKey) bool {
	return a != nil && b != nil && bytes.Equal(a.Marshal(), b.Marshal())
}
