// Package openyurt has the steps that turn a Kubernetes cluster and its nodes into OpenYurt's.
package openyurt

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/overlay"
)

type image struct {
	Registry string `json:"registry"`
	Tag      string `json:"tag"`
}

func imageOf(spec cluster.Spec) image {
	manager := spec.Release().ManagerImage("")
	return image{Registry: strings.TrimSuffix(manager.Name, "/yurt-manager"), Tag: manager.Version}
}

// InstallManager installs yurt-manager's chart.
func InstallManager() cluster.Step {
	return cluster.Step{
		Name: "install-yurt-manager",
		Check: func(c *cluster.Cluster) playbook.Change {
			change := playbook.ChangeIf(c.Spec.HasOpenYurt() && !c.Facts.HasManager, "OpenYurt %s", c.Spec.OpenYurt)
			change.Diffs = valuesDiff(c)
			return change
		},
		Apply: func(ctx context.Context, c *cluster.Cluster) error {
			if c.ReplacesManager() {
				err := c.Within(ctx, "the earlier yurt-manager to be gone", func(ctx context.Context) error { return c.API().Uninstall(ctx, c.Found.Manager) })
				if err != nil {
					return err
				}
			}
			if err := ownManager(ctx, c); err != nil {
				return err
			}
			// A yurt-manager whose first request to the API's Service fails turns Ready, but approves no certificate until it exits two minutes later.
			if err := c.AwaitProxy(ctx); err != nil {
				return err
			}
			return c.InstallChart(ctx, c.Spec.Release().ManagerChart(), managerRelease(c, managerValues(c, managerReplicas(c))))
		},
	}
}

// managerValues returns the user's values, and ours.
func managerValues(c *cluster.Cluster, replicas int) inventory.Overlay {
	own := imageOf(c.Spec)
	images := inventory.Overlay{"registry": own.Registry, "tag": own.Tag}
	return overlay.Merge(c.ManagerValues, inventory.Overlay{ // ours win
		"image": images, "replicaCount": replicas, "disableIndependentWebhooks": cluster.EndpointWebhooks,
		"nodeServant": inventory.Overlay{"image": images}, // or the chart takes "latest"
	})
}

func managerRelease(c *cluster.Cluster, values inventory.Overlay) kube.Release {
	return kube.Release{
		Namespace: c.Found.Manager.Namespace,
		Values:    cluster.SizedManagerValues(c.WantsLargeManager(), values),
		EditPods: func(pod *corev1.PodSpec) {
			kube.ProbeAtOnce(pod) // the chart waits 60 s for a server that is up in 4
			kube.ListBeforeWatching(pod)
			pod.Tolerations = append(pod.Tolerations, masterTolerations(c.Inventory.Hosts)...)
			if c.Spec.Foreign || c.Facts.HasManager { // a later run's inventory need not list the masters
				fitToNodes(pod, c.Nodes(), c.Inventory.Hosts)
			}
			spread(pod, c.Found.Manager.Name)
		},
	}
}

// valuesDiff returns the diff of the values for yurt-manager's chart.
func valuesDiff(c *cluster.Cluster) func(context.Context) ([]playbook.Diff, error) {
	return func(context.Context) ([]playbook.Diff, error) {
		recorded, wanted := c.ManagerValuesDiff()
		return []playbook.Diff{{Name: "yurt-manager's values", Old: recorded, New: wanted}}, nil
	}
}

func ownManager(ctx context.Context, c *cluster.Cluster) error {
	chart, err := c.Chart(ctx, c.Spec.Release().ManagerChart())
	if err != nil {
		return err
	}
	definitions, err := c.API().NewDefinitions(ctx, chart)
	if err != nil {
		return err
	}
	return c.Own(ctx, func(owned *cluster.Owned) {
		recordValues(c, owned)
		owned.OpenYurt, owned.Repository = c.Spec.OpenYurt, c.Spec.OpenYurtRepository
		owned.TrueEndpoints = true
		owned.Definitions = append(owned.Definitions, definitions...)
	})
}

func recordValues(c *cluster.Cluster, owned *cluster.Owned) {
	owned.ManagerValues, owned.ManagerLarge, owned.ManagerChanging = c.ManagerValues, c.WantsLargeManager(), false
}

// masterTolerations returns tolerations for the taints that the user gave the masters, as yurt-manager runs only there.
func masterTolerations(hosts []inventory.Host) []corev1.Toleration {
	var tolerations []corev1.Toleration
	for _, host := range hosts {
		for _, taint := range host.Taints {
			toleration := corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists}
			if host.Role == inventory.Master && !slices.Contains(tolerations, toleration) {
				tolerations = append(tolerations, toleration)
			}
		}
	}
	return tolerations
}

// fitToNodes makes yurt-manager schedulable in a cluster whose masters have taints of their own, or are not Nodes at all.
func fitToNodes(pod *corev1.PodSpec, nodes []*corev1.Node, hosts []inventory.Host) {
	isEdge := map[string]bool{}
	for _, h := range hosts {
		isEdge[h.Name] = h.Role == inventory.Edge
	}
	var offEdge []string
	for _, object := range nodes {
		if !isEdge[object.Name] {
			offEdge = append(offEdge, object.Labels[corev1.LabelHostname])
		}
		for _, taint := range object.Spec.Taints {
			toleration := corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists}
			if kube.IsMaster(object) && !strings.HasPrefix(taint.Key, "node.kubernetes.io/") && !slices.Contains(pod.Tolerations, toleration) {
				pod.Tolerations = append(pod.Tolerations, toleration)
			}
		}
	}
	if slices.ContainsFunc(nodes, kube.IsMaster) {
		return
	}
	term := func(key string, operator corev1.NodeSelectorOperator, values ...string) corev1.NodeSelectorTerm {
		return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: values}}}
	}
	affinity := &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{term(kube.EdgeLabel, corev1.NodeSelectorOpNotIn, "true")},
	}}
	if offEdge != nil { // the edge nodes have no label yet
		affinity.PreferredDuringSchedulingIgnoredDuringExecution = []corev1.PreferredSchedulingTerm{{Weight: 100, Preference: term(corev1.LabelHostname, corev1.NodeSelectorOpIn, offEdge...)}}
	}
	pod.Affinity = &corev1.Affinity{NodeAffinity: affinity}
}

// AwaitManager waits for yurt-manager, which signs every hub's certificate and admits every pool.
func AwaitManager() cluster.Step {
	return cluster.Step{
		Name:      "await-yurt-manager",
		Reobserve: true,
		Passive:   true,
		Check: func(c *cluster.Cluster) playbook.Change {
			return playbook.ChangeIf(c.Spec.HasOpenYurt() && !c.Facts.ManagerReady, "wait for yurt-manager")
		},
		Apply: func(ctx context.Context, c *cluster.Cluster) error {
			if !c.HasNetwork() && c.Found.ID == "" {
				return hint.Add(errors.New("yurt-manager cannot start without a pod network, and cni is none"),
					"list yours under addons, with podNetwork: true; or install it, as in: yurtfleet tunnel -- kubectl apply -f FILE; then run apply again")
			}
			return c.AwaitDeployment(ctx, c.Found.Manager)
		},
	}
}
