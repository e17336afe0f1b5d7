package kube

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
)

// ReadSecret returns one value of a Secret in kube-system, or "" if there is none.
func (c *Client) ReadSecret(ctx context.Context, name, key string) (string, error) {
	secret, err := c.typed.CoreV1().Secrets(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", ignoreNotFound(err)
	}
	return string(secret.Data[key]), nil
}

// WriteSecret makes or replaces a Secret of one value in kube-system.
func (c *Client) WriteSecret(ctx context.Context, name, key, value string) error {
	secret := corev1apply.Secret(name, metav1.NamespaceSystem).WithData(map[string][]byte{key: []byte(value)})
	_, err := c.typed.CoreV1().Secrets(metav1.NamespaceSystem).Apply(ctx, secret, metav1.ApplyOptions{FieldManager: FieldManager, Force: true})
	return err
}

// SecretsOn lists, as NAMESPACE/NAME, the Secrets that a node may read for its pods and their volumes. Names can repeat.
func (c *Client) SecretsOn(ctx context.Context, node string) (secrets []string, err error) {
	pods, err := c.PodsOn(ctx, node)
	if err != nil {
		return nil, err
	}
	for _, pod := range pods {
		for _, reference := range ReferencesOf(&pod.Spec) {
			if reference.Kind == SecretKind {
				secrets = append(secrets, pod.Namespace+"/"+reference.Name)
			}
		}
		for _, volume := range pod.Spec.Volumes {
			more, err := c.secretsOfClaim(ctx, &pod, volume)
			if err != nil {
				return nil, err
			}
			secrets = append(secrets, more...)
		}
	}
	return secrets, nil
}

// secretsOfClaim lists those with which a node mounts the persistent volume behind one of a pod's.
func (c *Client) secretsOfClaim(ctx context.Context, pod *corev1.Pod, volume corev1.Volume) (secrets []string, err error) {
	name := pod.Name + "-" + volume.Name // an ephemeral volume's
	if volume.PersistentVolumeClaim != nil {
		name = volume.PersistentVolumeClaim.ClaimName
	} else if volume.Ephemeral == nil {
		return nil, nil
	}
	claim, err := c.typed.CoreV1().PersistentVolumeClaims(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil || claim.Spec.VolumeName == "" {
		return nil, ignoreNotFound(err)
	}
	persistent, err := c.typed.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	var logins []*corev1.SecretReference
	switch source := persistent.Spec; {
	case source.CSI != nil:
		logins = append(logins, source.CSI.NodeStageSecretRef, source.CSI.NodePublishSecretRef, source.CSI.NodeExpandSecretRef)
	case source.ISCSI != nil:
		logins = append(logins, source.ISCSI.SecretRef)
	case source.FlexVolume != nil:
		logins = append(logins, source.FlexVolume.SecretRef)
	}
	for _, login := range logins {
		if login != nil {
			secrets = append(secrets, cmp.Or(login.Namespace, pod.Namespace)+"/"+login.Name)
		}
	}
	return secrets, nil
}
