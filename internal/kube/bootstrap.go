package kube

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	"k8s.io/cluster-bootstrap/token/jws"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

// bootstrapGroup is the group of bootstrap tokens that kubeadm allows to join.
const bootstrapGroup = "system:bootstrappers:kubeadm:default-node-token"

// ErrUnsigned means that the cluster has not signed its CA with the token, or not yet.
var ErrUnsigned = hint.Add(errors.New("the cluster has not signed its CA with this token"),
	"the token may be wrong or have expired; make one with: kubeadm token create")

// TrustByToken returns a kubeconfig that logs in with a bootstrap token. The server's CA must have one of the hashes
// or, if none is given, be signed with the token. The token is not sent before that is checked.
func TrustByToken(ctx context.Context, server, token string, hashes []string, dial DialFunc) (*clientcmdapi.Config, error) {
	anonymous, err := New(newKubeconfig("discovery", &clientcmdapi.Cluster{Server: server, InsecureSkipTLSVerify: true},
		clientcmdapi.NewAuthInfo()), dial)
	if err != nil {
		return nil, err
	}
	cluster, data, err := anonymous.clusterInfo(ctx)
	if err != nil {
		return nil, err
	}
	ca := cluster.CertificateAuthorityData
	id, secret, _ := strings.Cut(token, ".")
	if len(hashes) > 0 {
		if ca, err = keepPinnedCerts(ca, hashes); err != nil {
			return nil, err
		}
	} else if !jws.DetachedTokenIsValid(data[bootstrapapi.JWSSignatureKeyPrefix+id], data[bootstrapapi.KubeConfigKey], id, secret) {
		return nil, ErrUnsigned
	}
	return newKubeconfig("token", &clientcmdapi.Cluster{Server: server, CertificateAuthorityData: ca},
		&clientcmdapi.AuthInfo{Token: token}), nil
}

// keepPinnedCerts returns only the certificates that have one of the hashes, as anyone can add to a CA bundle.
func keepPinnedCerts(bundle []byte, hashes []string) ([]byte, error) {
	offered, err := cert.ParseCertsPEM(bundle)
	if err != nil {
		return nil, fmt.Errorf("read the CA in kube-public/cluster-info: %w", err)
	}
	first := hashOf(offered[0])
	trusted := slices.DeleteFunc(offered, func(c *x509.Certificate) bool {
		return !slices.ContainsFunc(hashes, func(hash string) bool { return strings.EqualFold(hash, hashOf(c)) })
	})
	if len(trusted) == 0 {
		return nil, hint.Add(fmt.Errorf("the server's CA has the hash %s, and not the one that was given", first),
			"it may be another cluster, or an impostor")
	}
	return cert.EncodeCertificates(trusted...)
}

func hashOf(certificate *x509.Certificate) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256(certificate.RawSubjectPublicKeyInfo))
}

// ShowToJoiners lets bootstrap tokens read a ConfigMap in kube-system, as they can kubeadm's own.
func (c *Client) ShowToJoiners(ctx context.Context, configMap string) error {
	meta, options := metav1.ObjectMeta{Name: configMap + ":joiners"}, metav1.CreateOptions{FieldManager: FieldManager}
	_, err := c.typed.RbacV1().Roles(metav1.NamespaceSystem).Create(ctx, &rbacv1.Role{
		ObjectMeta: meta,
		Rules: []rbacv1.PolicyRule{{
			APIGroups: []string{""}, Resources: []string{"configmaps"}, ResourceNames: []string{configMap},
			Verbs: []string{"get"},
		}},
	}, options)
	if ignoreExists(err) != nil {
		return err
	}
	_, err = c.typed.RbacV1().RoleBindings(metav1.NamespaceSystem).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: meta.Name},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: bootstrapGroup}},
	}, options)
	return ignoreExists(err)
}
