package openyurt

import (
	"cmp"
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
)

// managerReplicas returns two if there are that many masters, as no hub can start without yurt-manager. A higher count, set by hand, stays.
func managerReplicas(c *cluster.Cluster) int {
	if !c.KeepsSystemPods() { // whose masters need not be listed, and then lack the image
		return max(c.Facts.ManagerReplicas, 1)
	}
	return min(max(c.Facts.ManagerReplicas, 2), max(len(c.Masters), 1))
}

// spread keeps two pods of one revision off one node. A new revision's may start beside an old one's.
func spread(pod *corev1.PodSpec, name string) {
	pod.Affinity = cmp.Or(pod.Affinity, new(corev1.Affinity))
	pod.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
		TopologyKey:    corev1.LabelHostname,
		LabelSelector:  &metav1.LabelSelector{MatchLabels: map[string]string{"app.kubernetes.io/name": name}},
		MatchLabelKeys: []string{appsv1.DefaultDeploymentUniqueLabelKey},
	}}}
}

// ScaleManager scales yurt-manager to suit the number of masters.
func ScaleManager() cluster.Step {
	return cluster.Step{
		Name: "scale-yurt-manager",
		Check: func(c *cluster.Cluster) playbook.Change {
			return playbook.ChangeIf(c.OwnsManager() && c.Facts.ManagerReplicas > 0 && c.Facts.ManagerReplicas != managerReplicas(c), "%d replicas", managerReplicas(c))
		},
		Apply: func(ctx context.Context, c *cluster.Cluster) error {
			return c.API().Scale(ctx, c.Found.Manager, managerReplicas(c))
		},
	}
}
