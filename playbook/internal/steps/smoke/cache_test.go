package smoke

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWhatAnOfflineBootLacks(t *testing.T) {
	pod := corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "till"},
		Status:     corev1.PodStatus{Phase: corev1.PodRunning},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{{ImagePullPolicy: corev1.PullAlways}},
			Volumes: []corev1.Volume{
				{VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "keys"}}},
				{VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "extra", Optional: new(true)}}},
			},
		},
	}
	cached := []string{"kubelet/nodes.v1.core/edge-1", "kubelet/pods.v1.core/shop/till", "multiplexer-proxy-edge-1/services.v1.core/kube-system/probe"}
	assert.Equal(t, []string{"the Services' endpoints", "the Secret shop/keys", "the image of shop/till, whose imagePullPolicy is Always"},
		missingFromCache(cached, "edge-1", "probe", []corev1.Pod{pod}))
}

func TestAnOfflineBootNeedsVariablesAndInitContainersToo(t *testing.T) {
	named := func(name string) corev1.LocalObjectReference { return corev1.LocalObjectReference{Name: name} }
	pod := corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "till"},
		Status:     corev1.PodStatus{Phase: corev1.PodRunning},
		Spec: corev1.PodSpec{
			ImagePullSecrets: []corev1.LocalObjectReference{named("registry")},
			InitContainers: []corev1.Container{{
				ImagePullPolicy: corev1.PullAlways,
				EnvFrom:         []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: named("settings")}}},
			}},
			Containers: []corev1.Container{{Env: []corev1.EnvVar{{ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: named("pin")}}}}}},
			Volumes: []corev1.Volume{{VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
				Sources: []corev1.VolumeProjection{{Secret: &corev1.SecretProjection{LocalObjectReference: named("card")}}},
			}}}},
		},
	}
	cached := []string{
		"kubelet/nodes.v1.core/edge-1", "kubelet/pods.v1.core/shop/till",
		"hub/services.v1.core/kube-system/probe", "hub/endpointslices.v1.discovery.k8s.io/kube-system/probe-1",
	}
	assert.Equal(t, []string{"the ConfigMap shop/settings", "the Secret shop/pin", "the Secret shop/card", "the image of shop/till, whose imagePullPolicy is Always"},
		missingFromCache(cached, "edge-1", "probe", []corev1.Pod{pod}))
}
