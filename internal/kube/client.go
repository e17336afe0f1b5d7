// Package kube talks to a cluster's API, with client-go and the Helm SDK.
package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"helm.sh/helm/v4/pkg/storage/driver"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// FieldManager is the name under which all our writes are made, whatever the binary is called.
const FieldManager = "yurtfleet"

// ServerName is in every kubeadm API server's certificate, so it holds at any address.
const ServerName = "kubernetes"

// A DialFunc opens a connection to some API server of the cluster.
type DialFunc func(context.Context) (net.Conn, error)

// A Client is access to one cluster: an administrator's, unless it came from a token or a node.
type Client struct {
	// Kubeconfig has one context, with its credentials inline.
	Kubeconfig *clientcmdapi.Config
	// Nodes is set by WatchNodes.
	Nodes *Nodes

	config    *rest.Config
	transport http.RoundTripper
	typed     kubernetes.Interface
	dynamic   dynamic.Interface
	metadata  metadata.Interface

	pendingCSRs pendingCSRs
}

// New returns a client that connects through dial, or as the kubeconfig says if dial is nil.
func New(kubeconfig *clientcmdapi.Config, dial DialFunc) (*Client, error) {
	if err := errors.Join(clientcmdapi.MinifyConfig(kubeconfig), clientcmdapi.FlattenConfig(kubeconfig)); err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	config, err := clientcmd.NewDefaultClientConfig(*kubeconfig, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	config.UserAgent = FieldManager
	config.QPS = -1 // the engine bounds our concurrency, and the server has its own fairness
	config.WarningHandler = rest.NoWarnings{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return reconnecting{awaitingRoles{next}} })
	if dial != nil {
		config.ServerName = ServerName
		config.Dial = func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }
		config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	}
	return connect(kubeconfig, config)
}

func connect(kubeconfig *clientcmdapi.Config, config *rest.Config) (*Client, error) {
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("use the kubeconfig: %w", err)
	}
	client := &Client{Kubeconfig: kubeconfig, config: config, transport: httpClient.Transport}
	var errs [3]error
	client.typed, errs[0] = kubernetes.NewForConfigAndClient(config, httpClient)
	client.dynamic, errs[1] = dynamic.NewForConfigAndClient(config, httpClient)
	client.metadata, errs[2] = metadata.NewForConfigAndClient(config, httpClient)
	return client, errors.Join(errs[:]...)
}

// Impersonating returns a client that acts in a node's name.
func (c *Client) Impersonating(node string) (*Client, error) {
	config := rest.CopyConfig(c.config)
	config.Impersonate = rest.ImpersonationConfig{UserName: "system:node:" + node, Groups: []string{"system:nodes"}}
	return c.derive(config)
}

// WithKeys returns a client that logs in with a certificate and its key, both in one PEM file.
func (c *Client) WithKeys(pem []byte) (*Client, error) {
	config := rest.AnonymousClientConfig(c.config)
	config.CertData, config.KeyData, config.WrapTransport = pem, pem, c.config.WrapTransport
	return c.derive(config)
}

// derive shares the view of the Nodes.
func (c *Client) derive(config *rest.Config) (*Client, error) {
	derived, err := connect(c.Kubeconfig, config)
	if err == nil {
		derived.Nodes = &Nodes{nodeView: c.Nodes.nodeView, client: derived}
	}
	return derived, err
}

// CA returns the cluster's certificate authority, in PEM.
func (c *Client) CA() []byte { return c.config.CAData }

// IsTransient tells whether a request that failed with err may succeed if it is repeated.
func IsTransient(err error) bool {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		code := status.Status().Code
		return code >= http.StatusInternalServerError || code == http.StatusTooManyRequests || apierrors.IsConflict(err)
	}
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		return false
	}
	// Helm trips over its own record when that write was sent twice.
	return errors.Is(err, driver.ErrReleaseExists) || errors.As(err, new(*url.Error)) || errors.Is(err, io.ErrUnexpectedEOF)
}

// IsWebhookDown reports whether the API could not reach a webhook, as while its pod is starting.
func IsWebhookDown(err error) bool {
	return IsTransient(err) && (strings.Contains(err.Error(), "failed calling webhook") || strings.Contains(err.Error(), "conversion webhook"))
}

// IsUnauthorized tells whether the server did not accept the credentials.
func IsUnauthorized(err error) bool { return apierrors.IsUnauthorized(err) }

// ignoreExists is for a create that may have been sent twice.
func ignoreExists(err error) error {
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
