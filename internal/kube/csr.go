package kube

import (
	"context"
	"crypto/rand"
	"crypto/x509/pkix"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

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

// pendingCSRs is a recent list of the nodes' requests for a serving certificate that have none yet.
type pendingCSRs struct {
	mutex  sync.Mutex
	listed time.Time
	byUser map[string][]string
}

// PendingCSRs names the node's certificate requests that have no certificate yet. The API cannot select
// them by node, and hubs fail together, so calls within a few seconds share one list.
func (c *Client) PendingCSRs(ctx context.Context, node string) ([]string, error) {
	const shareFor = 5 * time.Second
	pending := &c.pendingCSRs
	pending.mutex.Lock()
	defer pending.mutex.Unlock()
	if time.Since(pending.listed) > shareFor {
		list, err := c.typed.CertificatesV1().CertificateSigningRequests().List(ctx, metav1.ListOptions{
			FieldSelector: "spec.signerName=" + certificatesv1.KubeletServingSignerName,
		})
		if err != nil {
			return nil, err
		}
		pending.listed, pending.byUser = time.Now(), map[string][]string{}
		for _, request := range list.Items {
			if user := request.Spec.Username; len(request.Status.Certificate) == 0 {
				pending.byUser[user] = append(pending.byUser[user], request.Name)
			}
		}
	}
	return slices.Sorted(slices.Values(pending.byUser["system:node:"+node])), nil
}
