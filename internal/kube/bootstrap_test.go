package kube

import (
	"crypto/x509"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/cert"
)

func TestOnlyThePinnedCAOfABundleIsTrusted(t *testing.T) {
	bundle, _, err := cert.GenerateSelfSignedCertKey("api", nil, nil) // a certificate, then its CA
	require.NoError(t, err)
	both, err := cert.ParseCertsPEM(bundle)
	require.NoError(t, err)
	require.Len(t, both, 2)

	trusted, err := keepPinnedCerts(bundle, []string{"sha256:00", strings.ToUpper(hashOf(both[1]))})
	require.NoError(t, err)
	kept, err := cert.ParseCertsPEM(trusted)
	require.NoError(t, err)
	assert.True(t, slices.EqualFunc(both[1:], kept, (*x509.Certificate).Equal))

	_, err = keepPinnedCerts(bundle, []string{"sha256:00"})
	assert.ErrorContains(t, err, hashOf(both[0]))
}
