package kube

import (
	"context"
	"crypto/rand"
	"crypto/x509/pkix"
	"fmt"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/certificate/csr"
	"k8s.io/client-go/util/keyutil"
)

// IssueKubeletKeys has the cluster sign a new key for a node, and returns both in the form of the kubelet's own file.
func (c *Client) IssueKubeletKeys(ctx context.Context, node string) ([]byte, error) {
	keyPEM, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, err
	}
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return nil, err
	}
	text, err := cert.MakeCSR(key, &pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}}, nil, nil)
	if err != nil {
		return nil, err
	}
	name, uid, err := csr.RequestCertificateWithContext(ctx, c.typed, text, "yurtfleet-"+strings.ToLower(rand.Text()),
		certificatesv1.KubeAPIServerClientKubeletSignerName,
		nil, []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth}, key)
	if err == nil {
		err = pollUntil(ctx, func(ctx context.Context) (bool, error) { return c.approve(ctx, name) })
	}
	if err != nil {
		return nil, fmt.Errorf("request a certificate: %w", err)
	}
	certificate, err := csr.WaitForCertificate(ctx, c.typed, name, uid)
	return append(certificate, keyPEM...), err
}

// approve approves the certificate request, unless a controller has already decided it.
func (c *Client) approve(ctx context.Context, name string) (bool, error) {
	requests := c.typed.CertificatesV1().CertificateSigningRequests()
	request, err := requests.Get(ctx, name, metav1.GetOptions{})
	if err == nil && len(request.Status.Conditions) == 0 {
		request.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{
			Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "RenewedByYurtfleet",
		}}
		_, err = requests.UpdateApproval(ctx, name, request, metav1.UpdateOptions{FieldManager: FieldManager})
	}
	return err == nil, unlessTransient(err)
}
