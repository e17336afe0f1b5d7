package kube

import (
	"fmt"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
)

// Export returns the client's credentials as a kubeconfig whose entries have the given name. If server is set, it
// replaces the original address.
func (c *Client) Export(name, server string) *clientcmdapi.Config {
	context := c.Kubeconfig.Contexts[c.Kubeconfig.CurrentContext]
	cluster := c.Kubeconfig.Clusters[context.Cluster].DeepCopy()
	if server != "" {
		cluster.Server, cluster.TLSServerName = server, ServerName
	}
	return newKubeconfig(name, cluster, c.Kubeconfig.AuthInfos[context.AuthInfo].DeepCopy())
}

// Discovery returns a kubeconfig with no credentials, which pins the cluster's CA for a joining node.
func (c *Client) Discovery(server string) *clientcmdapi.Config {
	return newKubeconfig("discovery", &clientcmdapi.Cluster{Server: server, CertificateAuthorityData: c.CA()},
		clientcmdapi.NewAuthInfo())
}

func newKubeconfig(name string, cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) *clientcmdapi.Config {
	config := clientcmdapi.NewConfig()
	config.Clusters[name] = cluster
	config.AuthInfos[name] = user
	config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	config.CurrentContext = name
	return config
}

// CAHash identifies the cluster, in the form of kubeadm's --discovery-token-ca-cert-hash.
func (c *Client) CAHash() (string, error) { return HashCA(c.CA()) }

// HashCA is CAHash for a certificate in PEM.
func HashCA(ca []byte) (string, error) {
	certificates, err := cert.ParseCertsPEM(ca)
	if err != nil {
		return "", fmt.Errorf("read the cluster's CA from the kubeconfig: %w", err)
	}
	return hashOf(certificates[0]), nil
}
