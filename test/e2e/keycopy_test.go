//go:build linux

package e2e

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	testlab "github.com/yurtfleet/yurtfleet/test/lab"
)

// A keyCopy is a lab node's key, or a pod's token, in other hands. It asks the lab's masters, each by its number.
type keyCopy struct {
	client *http.Client
	token  string
}

func (l *lab) copyKey(t *testing.T, host string) keyCopy {
	t.Helper()
	pem := []byte(l.sh(t, host, "cat /var/lib/kubelet/pki/kubelet-client-current.pem"))
	pair, err := tls.X509KeyPair(pem, pem)
	require.NoError(t, err)
	return keyCopy{client: l.apiClient(t, host, pair)}
}

// apiClient dials into the lab, and trusts the cluster's CA as the host has it.
func (l *lab) apiClient(t *testing.T, host string, keys ...tls.Certificate) *http.Client {
	t.Helper()
	ca := x509.NewCertPool()
	require.True(t, ca.AppendCertsFromPEM([]byte(l.sh(t, host, "cat /etc/kubernetes/pki/ca.crt"))))
	return &http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{Certificates: keys, RootCAs: ca}, DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return testlab.Dial(ctx, l.dir, address)
		},
	}}
}

func (k keyCopy) open(t *testing.T, method string, master int, path, patch string) *http.Response {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, fmt.Sprintf("https://10.77.0.%d:6443%s", 10+master, path), strings.NewReader(patch))
	require.NoError(t, err)
	if patch != "" {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	if k.token != "" {
		request.Header.Set("Authorization", "Bearer "+k.token)
	}
	response, err := k.client.Do(request)
	require.NoError(t, err)
	return response
}

func (k keyCopy) get(t *testing.T, master int, path string) string {
	t.Helper()
	return k.ask(t, http.MethodGet, master, path, "")
}

// ask returns the status and the body, as in "200 {...}".
func (k keyCopy) ask(t *testing.T, method string, master int, path, patch string) string {
	t.Helper()
	response := k.open(t, method, master, path, patch)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return strconv.Itoa(response.StatusCode) + " " + strings.TrimSpace(string(body))
}

func (k keyCopy) assertAdmitted(t *testing.T, masters ...int) {
	t.Helper()
	for _, master := range masters {
		assert.Regexp(t, "^200 ", k.get(t, master, "/api/v1/services"))
	}
}

func (k keyCopy) assertDenied(t *testing.T, masters ...int) {
	t.Helper()
	for _, master := range masters {
		for _, path := range []string{"/api/v1/services", "/api/v1/services?watch=true&timeoutSeconds=1", "/api/v1/namespaces/kube-system/configmaps", "/version"} {
			assert.Regexp(t, "^500 .*denylist", k.get(t, master, path), "master-%d", master)
		}
	}
}

// watch opens one that would last an hour. The function that it returns tells when it ended, and fails if it has not.
func (k keyCopy) watch(t *testing.T, master int) (endedAt func() time.Time) {
	t.Helper()
	response := k.open(t, http.MethodGet, master, "/api/v1/services?watch=true&timeoutSeconds=3600", "") //nolint:bodyclose // the goroutine does
	require.Equal(t, http.StatusOK, response.StatusCode)
	ended := make(chan time.Time, 1)
	go func() {
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body) // any end will do
		ended <- time.Now()
	}()
	return func() time.Time {
		t.Helper()
		select {
		case at := <-ended:
			return at
		default:
			require.Fail(t, "the watch is still open", "on master-%d", master)
			return time.Time{}
		}
	}
}
