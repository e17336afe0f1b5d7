// Package raven has the steps that let the API servers reach kubelets behind NAT.
package raven

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/internal/clock"
	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/resource"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

func isOn(c *cluster.Cluster) bool { return c.KeepsEdge() && c.Spec.Raven != "" }

// PrepareMaster claims what Raven's server will change on a master.
func PrepareMaster() node.Step {
	return node.Ensure("prepare-raven", func(n *node.Node) resource.Resource {
		if !n.IsMaster() || n.Cluster.Spec.Raven == "" {
			return nil
		}
		return resource.Prepared{By: script.ClaimRaven(), Resource: resource.Mark{Key: facts.MarkRaven, Value: n.Cluster.Spec.Raven}}
	})
}

type chartValues struct {
	Image struct {
		Repository string `json:"repository"`
		Tag        string `json:"tag"`
	} `json:"image"`
	NodeSelector map[string]string `json:"nodeSelector"`
	VPN          struct {
		Key string `json:"psk"`
	} `json:"vpn"`
	Controller struct {
		Tunnel bool `json:"enableTunnel"` // which cannot join sites that have one subnet
	} `json:"controller"`
	Update struct {
		MaxUnavailable string `json:"maxUnavailable"`
	} `json:"rollingUpdate"`
}

// Restarts reports whether Install is to start Raven's servers or clients anew.
func Restarts(c *cluster.Cluster) bool {
	return c.DeploysRavenChart() || (isOn(c) && c.Facts.Edge.Raven != kube.Current)
}

// Install installs Raven for the masters' public addresses. It runs after the hosts, which by then have its image and its closed ports.
func Install() cluster.Step {
	return cluster.Step{
		Name: "install-raven",
		Check: func(c *cluster.Cluster) playbook.Change {
			if c.DeploysRavenChart() && c.Facts.Edge.HasRavenChart {
				return playbook.Change{Summary: "certificates for " + cmp.Or(c.RavenIPs(), "the masters' own addresses"), Restarts: []string{cluster.RavenServers().Name}}
			}
			return playbook.ChangeIf(Restarts(c), "Raven %s", c.Spec.Raven)
		},
		Apply: func(ctx context.Context, c *cluster.Cluster) error {
			// First, as this is what Remove goes by.
			if err := c.API().Apply(ctx, c.RavenManifest()); err != nil || !c.DeploysRavenChart() {
				return err
			}
			return deployServers(ctx, c)
		},
	}
}

func deployServers(ctx context.Context, c *cluster.Cluster) error {
	release := c.Spec.Release()
	values := chartValues{NodeSelector: map[string]string{kube.ControlPlaneLabel: ""}}
	values.Image.Repository, values.Image.Tag = release.RavenImage("").Name, release.RavenImage("").Version
	values.Update.MaxUnavailable = "100%"      // or a master that is down would hold up the others
	values.VPN.Key = rand.Text() + rand.Text() // the chart's own is public
	c.Secrets.Add(values.VPN.Key)
	err := c.InstallChart(ctx, release.RavenChart(), kube.Release{Namespace: cluster.RavenChart().Namespace, Values: values, EditPods: func(pod *corev1.PodSpec) {
		kube.ProbeAtOnce(pod)
		addCertificateIPs(pod, c.RavenIPs())
	}})
	if err != nil {
		return err
	}
	// Or Await might be content with an old one.
	return c.Within(ctx, "Raven's earlier servers to stop", func(ctx context.Context) error { return c.API().AwaitOldDaemonsGone(ctx, cluster.RavenServers()) })
}

// addCertificateIPs puts the addresses in the server's certificate. The server keeps any certificate
// that it finds, whatever that is for, so each pod starts with an empty folder.
func addCertificateIPs(pod *corev1.PodSpec, ips string) {
	const volume, folder = "certificates", "/certificates"
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	server := &pod.Containers[0]
	server.VolumeMounts = append(server.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: folder})
	server.Args = append(server.Args, "--server-cert-dir="+folder, cluster.RavenIPsFlag+ips)
}

// Remove uninstalls Raven. It runs after the masters, whose API servers then dial the nodes' addresses again.
func Remove() cluster.Step {
	return cluster.Step{
		Name: "remove-raven",
		Check: func(c *cluster.Cluster) playbook.Change {
			return playbook.ChangeIf(!isOn(c) && c.Facts.Edge.Raven != kube.Absent, "it is switched off")
		},
		Apply: func(ctx context.Context, c *cluster.Cluster) error {
			gateways, err := c.API().Gateways(ctx)
			if err != nil {
				return err
			}
			if err := errors.Join(arrange(ctx, c, layout{}, gateways), c.API().RemoveRelease(cluster.RavenChart())); err != nil {
				return err
			}
			return c.API().Remove(ctx, c.RavenManifest())
		},
	}
}

// Await waits until logs and exec reach the nodes.
func Await(nodes []string) cluster.Step {
	return cluster.Step{
		Name:    "await-raven",
		Passive: true,
		Check: func(c *cluster.Cluster) playbook.Change {
			return playbook.ChangeIf(isOn(c) && c.HasNetwork() && len(nodes) > 0, "wait until logs and exec reach the nodes")
		},
		Apply: func(ctx context.Context, c *cluster.Cluster) error {
			waiting := slices.Clone(nodes)
			err := c.Within(ctx, "Raven to reach every node", func(ctx context.Context) error {
				for waiting = unreached(ctx, c, waiting); len(waiting) > 0; waiting = unreached(ctx, c, waiting) {
					_ = c.API().RefreshDaemon(ctx, kube.Workload{Namespace: cluster.RavenChart().Namespace, Name: "raven-dns"}) // only to be quicker
					if clock.Sleep(ctx, 2*time.Second) != nil {
						return ctx.Err()
					}
				}
				return nil
			})
			if err == nil {
				return nil
			}
			pods := c.API().PodTroubleIn(ctx, cluster.RavenChart().Namespace, func(pod *corev1.Pod) bool { return strings.HasPrefix(pod.Name, "raven-") })
			return hint.Add(fmt.Errorf("%w; it does not reach %s%s", err, strings.Join(waiting, ", "), pods),
				"edge nodes must be able to dial TCP port 10262 of the masters, at their publicAddress if they have one")
		},
	}
}

// unreached returns the nodes that are Ready, and whose kubelets the API server cannot reach.
func unreached(ctx context.Context, c *cluster.Cluster, nodes []string) []string {
	ready := slices.DeleteFunc(slices.Clone(nodes), func(name string) bool { return !kube.IsReady(c.API().Nodes.Get(name)) })
	reached := c.API().ReachKubelets(ctx, ready)
	return slices.DeleteFunc(ready, func(name string) bool { return reached[name] })
}
