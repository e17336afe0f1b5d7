package kube

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// ConfigMap returns a ConfigMap in kube-system, or nil if there is none.
func (c *Client) ConfigMap(ctx context.Context, name string) (*corev1.ConfigMap, error) {
	configMap, err := c.typed.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	return configMap, nil
}

// ReadConfig returns one value of a ConfigMap in kube-system, or "" if there is none.
func (c *Client) ReadConfig(ctx context.Context, name, key string) (string, error) {
	configMap, err := c.ConfigMap(ctx, name)
	if configMap == nil {
		return "", err
	}
	return configMap.Data[key], nil
}

// WriteConfig sets one value of a ConfigMap in kube-system, making it if need be.
func (c *Client) WriteConfig(ctx context.Context, name, key, value string) error {
	patch := ConfigPatch{Data: map[string]string{key: value}}
	if err := c.PatchConfig(ctx, name, patch); !apierrors.IsNotFound(err) {
		return err
	}
	empty := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}
	_, err := c.typed.CoreV1().ConfigMaps(metav1.NamespaceSystem).Create(ctx, empty, metav1.CreateOptions{FieldManager: FieldManager})
	if ignoreExists(err) != nil {
		return err
	}
	return c.PatchConfig(ctx, name, patch)
}

// DeleteConfig removes one value of a ConfigMap in kube-system, and the ConfigMap if that leaves it empty.
func (c *Client) DeleteConfig(ctx context.Context, name, key string) error {
	configMap, err := c.ConfigMap(ctx, name)
	if configMap == nil {
		return err
	}
	configMaps := c.typed.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	delete(configMap.Data, key)
	if len(configMap.Data) == 0 {
		return ignoreNotFound(configMaps.Delete(ctx, name, metav1.DeleteOptions{}))
	}
	_, err = configMaps.Update(ctx, configMap, metav1.UpdateOptions{FieldManager: FieldManager})
	return err
}

// A ConfigPatch holds values to set in a ConfigMap. The others stay.
type ConfigPatch struct{ Data, Annotations map[string]string }

// PatchConfig changes a ConfigMap in kube-system, in one write.
func (c *Client) PatchConfig(ctx context.Context, name string, patch ConfigPatch) error {
	body, err := json.Marshal(corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Annotations: patch.Annotations}, Data: patch.Data})
	if err != nil {
		return err
	}
	_, err = c.typed.CoreV1().ConfigMaps(metav1.NamespaceSystem).Patch(ctx, name, types.MergePatchType, body,
		metav1.PatchOptions{FieldManager: FieldManager})
	return err
}
