package facts

import (
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"
)

// A Certificate is one that a part of the node needs in order to work.
type Certificate struct {
	// Name is as kubeadm's, or else kubelet, kubelet-server, yurthub or yurthub-client.
	Name, Path string
	*x509.Certificate
}

// HasExpired reports whether the certificate has expired by the workstation's clock, as an edge host's may be wrong.
func HasExpired(c *x509.Certificate) bool { return c != nil && time.Now().After(c.NotAfter) }

// firstCertificate returns the first certificate in the text, or nil.
func firstCertificate(pem string) *x509.Certificate {
	parsed, err := cert.ParseCertsPEM([]byte(pem))
	if err != nil {
		return nil
	}
	return parsed[0]
}

func nodeNamedBy(certificate *x509.Certificate) string {
	if certificate == nil {
		return ""
	}
	return strings.TrimPrefix(certificate.Subject.CommonName, "system:node:")
}

// ParseCertificates reads lines of "NAME PATH BASE64".
func ParseCertificates(output string) (found []Certificate, err error) {
	for line := range strings.Lines(output) {
		fields := append(strings.Fields(line), "", "", "")
		text, _ := base64.StdEncoding.DecodeString(fields[2]) // then it is no certificate either
		parsed := firstCertificate(string(text))
		if parsed == nil {
			return found, fmt.Errorf("%s has no certificate that can be read", fields[1])
		}
		found = append(found, Certificate{Name: fields[0], Path: fields[1], Certificate: parsed})
	}
	return found, nil
}
