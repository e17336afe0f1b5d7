package kube

import (
	"context"
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	bootstraputil "k8s.io/cluster-bootstrap/token/util"
)

// MintToken makes a bootstrap token that lets a node join until it expires or is revoked.
func (c *Client) MintToken(ctx context.Context, description string, lifetime time.Duration) (string, error) {
	token, err := bootstraputil.GenerateBootstrapToken()
	if err != nil {
		return "", err
	}
	id, secret, _ := strings.Cut(token, ".")
	_, err = c.typed.CoreV1().Secrets(metav1.NamespaceSystem).Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: bootstraputil.BootstrapTokenSecretName(id)},
		Type:       bootstrapapi.SecretTypeBootstrapToken,
		StringData: map[string]string{
			bootstrapapi.BootstrapTokenIDKey:               id,
			bootstrapapi.BootstrapTokenSecretKey:           secret,
			bootstrapapi.BootstrapTokenDescriptionKey:      description,
			bootstrapapi.BootstrapTokenExpirationKey:       time.Now().Add(lifetime).UTC().Format(time.RFC3339),
			bootstrapapi.BootstrapTokenUsageAuthentication: "true",
			bootstrapapi.BootstrapTokenExtraGroupsKey:      bootstrapGroup,
		},
	}, metav1.CreateOptions{FieldManager: FieldManager})
	return token, ignoreExists(err)
}

// RevokeTokens deletes every bootstrap token with this description, so also
// those that an interrupted run left behind.
func (c *Client) RevokeTokens(ctx context.Context, description string) error {
	secrets := c.typed.CoreV1().Secrets(metav1.NamespaceSystem)
	tokens, err := secrets.List(ctx, metav1.ListOptions{FieldSelector: "type=" + string(bootstrapapi.SecretTypeBootstrapToken)})
	if err != nil {
		return err
	}
	for _, token := range tokens.Items {
		if string(token.Data[bootstrapapi.BootstrapTokenDescriptionKey]) == description {
			err = errors.Join(err, ignoreNotFound(secrets.Delete(ctx, token.Name, metav1.DeleteOptions{})))
		}
	}
	return err
}
