package node

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// A Certificate is one that a part of the node needs in order to work.
type Certificate struct {
	// Name is as kubeadm's, or else kubelet, kubelet-server, yurthub or yurthub-client.
	Name, Path string
	*x509.Certificate
}

// HasExpired goes by the workstation's clock, as an edge host's may be anywhere.
func HasExpired(c *x509.Certificate) bool { return c != nil && time.Now().After(c.NotAfter) }

// Certificates reads the host's.
func (n *Node) Certificates(ctx context.Context) (found []Certificate, err error) {
	output, err := n.Query(ctx, script.Certificates())
	if err != nil {
		return nil, fmt.Errorf("read the certificates: %w", err)
	}
	for line := range strings.Lines(string(output)) {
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

// firstCertificate is nil if there is none.
func firstCertificate(pem string) *x509.Certificate {
	parsed, err := cert.ParseCertsPEM([]byte(pem))
	if err != nil {
		return nil
	}
	return parsed[0]
}
