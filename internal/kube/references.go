package kube

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// The kinds of Reference.
const (
	SecretKind    = "Secret"
	ConfigMapKind = "ConfigMap"
)

// A Reference is a Secret or a ConfigMap that a pod names. The pod cannot start without one that is Required.
type Reference struct {
	Kind, Name string
	Required   bool
}

type references []Reference

func (r *references) add(kind, name string, optional *bool) {
	*r = append(*r, Reference{kind, name, optional == nil || !*optional})
}

// ReferencesOf lists a pod's. Names can repeat.
func ReferencesOf(pod *corev1.PodSpec) []Reference {
	var all references
	for _, secret := range pod.ImagePullSecrets {
		all.add(SecretKind, secret.Name, new(true))
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		all.addEnv(container.Env, container.EnvFrom)
	}
	for _, container := range pod.EphemeralContainers {
		all.addEnv(container.Env, container.EnvFrom)
	}
	for _, volume := range pod.Volumes {
		all.addVolume(volume)
	}
	return all
}

func (r *references) addEnv(variables []corev1.EnvVar, sources []corev1.EnvFromSource) {
	for _, variable := range variables {
		if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
			r.add(SecretKind, from.SecretKeyRef.Name, from.SecretKeyRef.Optional)
		} else if from != nil && from.ConfigMapKeyRef != nil {
			r.add(ConfigMapKind, from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Optional)
		}
	}
	for _, source := range sources {
		if source.SecretRef != nil {
			r.add(SecretKind, source.SecretRef.Name, source.SecretRef.Optional)
		} else if source.ConfigMapRef != nil {
			r.add(ConfigMapKind, source.ConfigMapRef.Name, source.ConfigMapRef.Optional)
		}
	}
}

// addVolume leaves out the drivers that Kubernetes has removed.
func (r *references) addVolume(volume corev1.Volume) {
	var login *corev1.LocalObjectReference
	switch {
	case volume.Secret != nil:
		r.add(SecretKind, volume.Secret.SecretName, volume.Secret.Optional)
	case volume.ConfigMap != nil:
		r.add(ConfigMapKind, volume.ConfigMap.Name, volume.ConfigMap.Optional)
	case volume.Projected != nil:
		for _, source := range volume.Projected.Sources {
			if source.Secret != nil {
				r.add(SecretKind, source.Secret.Name, source.Secret.Optional)
			} else if source.ConfigMap != nil {
				r.add(ConfigMapKind, source.ConfigMap.Name, source.ConfigMap.Optional)
			}
		}
	case volume.AzureFile != nil:
		r.add(SecretKind, volume.AzureFile.SecretName, nil)
	case volume.CSI != nil:
		login = volume.CSI.NodePublishSecretRef
	case volume.ISCSI != nil:
		login = volume.ISCSI.SecretRef
	case volume.FlexVolume != nil:
		login = volume.FlexVolume.SecretRef
	}
	if login != nil {
		r.add(SecretKind, login.Name, nil)
	}
}
