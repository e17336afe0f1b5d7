package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// AdminKubeconfig returns the administrator's credentials from a master's facts.
func (n *Node) AdminKubeconfig() (*clientcmdapi.Config, error) {
	return n.loadAdminConf(n.Facts.AdminConf)
}

// ReadAdminKubeconfig reads the administrator's credentials from the master, whose facts may predate kubeadm init.
func (n *Node) ReadAdminKubeconfig(ctx context.Context) (*clientcmdapi.Config, error) {
	output, err := n.Query(ctx, script.AdminFacts())
	if err != nil {
		return nil, err
	}
	return n.loadAdminConf(strings.Join(facts.ParseValues(string(output))["admin-conf"], "\n"))
}

func (n *Node) loadAdminConf(text string) (*clientcmdapi.Config, error) {
	if text == "" {
		return nil, fmt.Errorf("read the admin kubeconfig of %s: /etc/kubernetes/admin.conf is missing or empty", n)
	}
	read, err := clientcmd.Load([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("read the admin kubeconfig of %s: %w", n, err)
	}
	// A kubeconfig can name programs to run and files to read. From a host, we take only the keys themselves.
	for name, user := range read.AuthInfos {
		read.AuthInfos[name] = &clientcmdapi.AuthInfo{ClientCertificateData: user.ClientCertificateData, ClientKeyData: user.ClientKeyData}
	}
	for name, cluster := range read.Clusters {
		read.Clusters[name] = &clientcmdapi.Cluster{Server: cluster.Server, CertificateAuthorityData: cluster.CertificateAuthorityData}
	}
	return read, nil
}

// An APIServer is a master, and where on it the API server listens.
type APIServer struct {
	Master  *Node
	Address string
}

// DialAny makes each new connection to the first of the servers that answers.
func DialAny(servers ...APIServer) kube.DialFunc {
	names := make([]string, len(servers))
	for i, server := range servers {
		names[i] = server.Master.String()
	}
	return func(ctx context.Context) (net.Conn, error) {
		var errs []error
		for i, server := range servers {
			conn, err := server.Master.DialPort(ctx, server.Address)
			if err == nil {
				return conn, nil
			}
			errs = append(errs, fmt.Errorf("%s: %w", names[i], err))
		}
		return nil, errors.Join(errs...)
	}
}

// Certificates reads the host's certificates.
func (n *Node) Certificates(ctx context.Context) ([]facts.Certificate, error) {
	output, err := n.Query(ctx, script.Certificates())
	if err != nil {
		return nil, fmt.Errorf("read the certificates: %w", err)
	}
	return facts.ParseCertificates(string(output))
}

// AsNode makes requests in the node's name: by impersonation or, without the right to that, with the kubelet's own keys.
func (n *Node) AsNode(ctx context.Context, requests func(*kube.Client) error) error {
	if n.Cluster.Token() == nil && !n.Cluster.Operator {
		api, err := n.Cluster.API().Impersonating(n.Name)
		if err != nil {
			return err
		}
		if err := requests(api); !apierrors.IsForbidden(err) {
			return err
		}
	}
	keys, err := n.Query(ctx, script.KubeletKeys())
	if err != nil {
		return fmt.Errorf("read the kubelet's certificate: %w", err)
	}
	api, err := n.Cluster.API().WithKeys(keys)
	if err != nil {
		return err
	}
	return requests(api)
}

// WithAPI makes requests about the node as the administrator or, if the run has only a bootstrap token, as the node itself.
func (n *Node) WithAPI(ctx context.Context, requests func(*kube.Client) error) error {
	if n.Cluster.Token() != nil {
		return n.AsNode(ctx, requests)
	}
	return requests(n.Cluster.API())
}
