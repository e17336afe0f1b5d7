package transport

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

const certificateSuffix = "-cert.pub"

// certificate is a user's certificate in a file.
type certificate struct {
	*ssh.Certificate
	path string
}

// readCertificates reads each CertificateFile or, if there is none, the certificates beside the keys. It runs for each
// login, since a certificate may be renewed during a run.
func (l *login) readCertificates() []certificate {
	paths := slices.Clone(l.certificateFiles)
	for _, key := range slices.Concat([]string{l.keyFile}, l.files, l.defaultFiles) {
		if strings.HasSuffix(key, certificateSuffix) {
			paths = append(paths, key)
		} else if key != "" && len(l.certificateFiles) == 0 {
			paths = append(paths, strings.TrimSuffix(key, ".pub")+certificateSuffix)
		}
	}
	var certificates []certificate
	for _, path := range paths {
		text, err := os.ReadFile(path)
		key, _, _, _, _ := ssh.ParseAuthorizedKey(text)
		switch cert, ok := key.(*ssh.Certificate); {
		case ok:
			certificates = append(certificates, certificate{cert, path})
			if err := checkDates(cert); err != nil { // only a note: the host's clock decides
				l.note(fmt.Errorf("%s %w", path, err))
			}
		case err == nil:
			l.note(fmt.Errorf("%s is not a certificate", path))
		case !errors.Is(err, fs.ErrNotExist) || slices.Contains(l.certificateFiles, path):
			l.note(fmt.Errorf("read certificate: %w", err))
		}
	}
	return certificates
}

func (c certificate) certifies(id *identity) bool {
	return sameKey(c.Key, id.public) || (id.public == nil && c.path == id.name+certificateSuffix)
}

func checkDates(cert *ssh.Certificate) error {
	date := func(seconds uint64) string { return time.Unix(int64(seconds), 0).UTC().Format(time.RFC3339) }
	switch now := uint64(time.Now().Unix()); {
	case now < cert.ValidAfter:
		return fmt.Errorf("is not valid before %s", date(cert.ValidAfter))
	case now >= cert.ValidBefore:
		return fmt.Errorf("expired at %s", date(cert.ValidBefore))
	}
	return nil
}

// checkCertificate returns an error unless key is a valid certificate for this host. It does not use ssh.CertChecker,
// which refuses patterns as principals, and an empty list, which ssh takes for any host.
func (v *verifier) checkCertificate(key ssh.PublicKey) error {
	cert, ok := key.(*ssh.Certificate)
	matchesHost := func(pattern string) bool { return matchGlob(pattern, v.principal) }
	switch {
	case !ok:
		return errors.New("is missing")
	case indexOfKey(v.authorities, cert.SignatureKey) < 0 || cert.SignatureKey.Verify(signedPart(*cert), cert.Signature) != nil:
		return errors.New("is not signed by that authority")
	case !slices.Contains(v.signatures, cert.Signature.Format):
		return fmt.Errorf("is signed with %s, which CASignatureAlgorithms does not allow", cert.Signature.Format)
	case cert.CertType != ssh.HostCert || len(cert.CriticalOptions) > 0:
		return errors.New("is not a plain host certificate")
	case len(cert.ValidPrincipals) > 0 && !slices.ContainsFunc(cert.ValidPrincipals, matchesHost):
		return fmt.Errorf("is for %q, not for %s", cert.ValidPrincipals, v.principal)
	}
	return checkDates(cert)
}

// signedPart returns the bytes that the signature covers: all before the signature's length field.
func signedPart(cert ssh.Certificate) []byte {
	cert.Signature = nil
	wire := cert.Marshal()
	return wire[:len(wire)-4]
}
