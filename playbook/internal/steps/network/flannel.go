package network

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/resource"
	"github.com/yurtfleet/yurtfleet/templates"
)

type flannelValues struct {
	PodCIDR string `json:"podCidr"`
	Flannel struct {
		Image  flannelImage `json:"image"`
		Plugin struct {
			Image flannelImage `json:"image"`
		} `json:"flannel_cni"`
		Health struct {
			Port int `json:"port"`
		} `json:"healthz"`
	} `json:"flannel"`
}

type flannelImage struct {
	Repository string `json:"repository"`
	Tag        string `json:"tag"`
}

func imageOf(ref artifact.Ref) flannelImage {
	return flannelImage{Repository: ref.Name, Tag: ref.Version}
}

// InstallFlannel installs Flannel if it is the cluster's network.
func InstallFlannel(controlPlane *playbook.Gate) cluster.Step {
	return cluster.Step{
		Name:  "install-flannel",
		After: controlPlane,
		Check: func(c *cluster.Cluster) playbook.Change {
			chart := c.Spec.Release().FlannelChart()
			return playbook.ChangeIf(c.Spec.Release().Flannel && !c.Facts.HasFlannel, "Flannel %s", chart.Version)
		},
		Apply: func(ctx context.Context, c *cluster.Cluster) error {
			release := c.Spec.Release()
			values := flannelValues{PodCIDR: c.Spec.PodCIDR}
			values.Flannel.Image, values.Flannel.Plugin.Image = imageOf(release.FlannelImage("")), imageOf(release.FlannelPluginImage(""))
			values.Flannel.Health.Port = c.Spec.FlannelHealth()
			return c.InstallChart(ctx, release.FlannelChart(), kube.Release{
				Namespace:       cluster.Flannel().Namespace,
				NamespaceLabels: map[string]string{"pod-security.kubernetes.io/enforce": "privileged"},
				Values:          values,
				EditPods:        editFlannelPod,
			})
		},
	}
}

// ConfineFlannel keeps a stolen node's token of Flannel's from changing other Nodes.
func ConfineFlannel() cluster.Step {
	return cluster.Step{
		Name: "confine-flannel",
		Check: func(c *cluster.Cluster) playbook.Change {
			return playbook.ChangeIf(c.Spec.Release().Flannel && c.Facts.FlannelPolicy != kube.Current, "each pod to its own Node")
		},
		Apply: func(ctx context.Context, c *cluster.Cluster) error {
			return c.API().Apply(ctx, cluster.FlannelPolicy())
		},
	}
}

// ConfigureFlannel gives an edge node a configuration that sorts ahead of Flannel's own, and differs in keeping the pods' addresses.
func ConfigureFlannel() node.Step {
	return node.Ensure("configure-flannel", func(n *node.Node) resource.Resource {
		if !n.Release().Flannel || n.Host.Role != inventory.Edge {
			return nil
		}
		return resource.File{Path: "/etc/cni/net.d/09-yurtfleet.conflist", Content: templates.Render("configs/flannel.conflist", conflist{IPAM: stableIPAM})}
	})
}

// editFlannelPod has Flannel use the node's IP. Left alone it follows the
// default route, which may be another interface's, or absent on an offline boot.
func editFlannelPod(pod *corev1.PodSpec) {
	kube.ProbeAtOnce(pod)
	kube.ListBeforeWatching(pod)
	daemon := &pod.Containers[0]
	daemon.Env = append(daemon.Env, corev1.EnvVar{Name: "NODE_IP", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "status.hostIP"}}})
	daemon.Command = append(daemon.Command, "--iface=$(NODE_IP)")
	keepHealthLocal(daemon)
}

// keepHealthLocal makes Flannel answer probes on loopback only.
func keepHealthLocal(daemon *corev1.Container) {
	const loopback = "127.0.0.1"
	daemon.Command = append(daemon.Command, "--healthz-ip="+loopback)
	for _, probe := range []*corev1.Probe{daemon.LivenessProbe, daemon.ReadinessProbe} {
		if probe != nil && probe.HTTPGet != nil {
			probe.HTTPGet.Host = loopback
		}
	}
}
