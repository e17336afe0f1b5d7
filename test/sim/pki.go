package sim

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"

	"k8s.io/client-go/util/keyutil"
)

const year = 365 * 24 * time.Hour

// An authority is a real CA, so that hashes and TLS work as they do with a cluster.
type authority struct{ certificate, key string }

// must is for what fails only if the simulation itself is wrong.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKey() (*ecdsa.PrivateKey, string) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	return key, string(must(keyutil.MarshalPrivateKeyToPEM(key)))
}

func certificatePEM(der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

// certificateIn leaves out the key that follows a certificate.
func certificateIn(text string) string {
	if block, _ := pem.Decode([]byte(text)); block != nil {
		return certificatePEM(block.Bytes)
	}
	return ""
}

func newAuthority() authority {
	key, keyPEM := newKey()
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "simulated"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(10 * year),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	return authority{certificatePEM(must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))), keyPEM}
}

// sign makes a certificate that lasts a year.
func (a authority) sign(public crypto.PublicKey, subject string, names ...string) string {
	ca := must(tls.X509KeyPair([]byte(a.certificate), []byte(a.key)))
	template := &x509.Certificate{Subject: pkix.Name{CommonName: subject}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(year)}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return certificatePEM(must(x509.CreateCertificate(rand.Reader, template, ca.Leaf, public, ca.PrivateKey)))
}

func (a authority) issue(subject string, names ...string) (certificate, key string) {
	private, key := newKey()
	return a.sign(private.Public(), subject, names...), key
}
