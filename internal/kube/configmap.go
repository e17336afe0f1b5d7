package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
)

// ReadConfig returns one value of a ConfigMap in kube-system, or "" if there is none.
func (c *Client) ReadConfig(ctx context.Context, name, key string) (string, error) {
	configMap, err := c.typed.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", ignoreNotFound(err)
	}
	return configMap.Data[key], nil
}

// WriteConfig sets one value of a ConfigMap in kube-system, making it if need be.
func (c *Client) WriteConfig(ctx context.Context, name, key, value string) error {
	configMap := corev1apply.ConfigMap(name, metav1.NamespaceSystem).WithData(map[string]string{key: value})
	_, err := c.typed.CoreV1().ConfigMaps(metav1.NamespaceSystem).Apply(ctx, configMap, metav1.ApplyOptions{FieldManager: FieldManager, Force: true})
	return err
}
