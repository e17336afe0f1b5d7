package kubeadm

import (
	"context"
	"fmt"
	"slices"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/overlay"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// RenewMaster gives a master new certificates from the CAs that it has, and restarts its static pods one by one.
// With atOnce, for an API that has stopped over them, it waits for nothing.
func RenewMaster(atOnce bool) node.Step {
	return node.Step{
		Name:      "renew-certificates",
		Reobserve: true,
		Commit:    true,
		Check: func(*node.Node) playbook.Change {
			return playbook.Change{Summary: "those of the control plane and the kubelet"}
		},
		Apply: func(ctx context.Context, n *node.Node) error {
			if !atOnce {
				if err := self(n).refuseRestart(ctx); err != nil {
					return err
				}
			}
			lines := []script.Line{script.TakeKubeadmConfig(), script.RenewMasterCertificates(n.Name)}
			for _, part := range components() {
				if lines = append(lines, script.RestartStaticPod(part.on(n))); !atOnce {
					lines = append(lines, awaitPods(n, []component{part})...)
				}
			}
			// Last: a kubelet that starts while its API server is down takes minutes to start any pod.
			lines = append(lines, script.RestartUnit(node.KubeletUnit))
			return n.ChangeWithSecrets(ctx, renewalConfig(n), lines...)
		},
	}
}

// renewalConfig returns kubeadm's configuration for a renewal, without the API. With none, kubeadm would ask the internet for a version.
func renewalConfig(n *node.Node) []byte {
	c := nodeConfig(n)
	c.Cluster = &clusterConfig{TokenDescription: tokenDescription(n), Configuration: overlay.YAML(overlay.Merge(inventory.Overlay{
		"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "ClusterConfiguration", "kubernetesVersion": "v" + n.Facts.Journal.Marks.Kubeadm,
	}, n.Cluster.Inventory.Cluster.ControlPlane.Kubeadm))}
	c.BindPort = 6443 // which is in no certificate
	return c.file()
}

// RenewKubelet has the cluster sign a new client certificate for the node.
func RenewKubelet() node.Step {
	return node.Step{
		Name:      "renew-kubelet-certificate",
		Reobserve: true,
		Check: func(n *node.Node) playbook.Change {
			return playbook.Change{Summary: "a new key and certificate", Restarts: unitsUsingKubeletKeys(n)}
		},
		Apply: func(ctx context.Context, n *node.Node) error {
			var keys []byte
			err := n.Cluster.Within(ctx, "the cluster to sign the kubelet's certificate", func(ctx context.Context) (err error) {
				keys, err = n.Cluster.API().IssueKubeletKeys(ctx, n.Name)
				return err
			})
			if err != nil {
				return err
			}
			units := unitsUsingKubeletKeys(n)
			lines := append(script.Each(script.ClaimUnit, units...), script.PutKubeletKeys())
			for _, unit := range units {
				lines = append(lines, script.RestartUnit(unit))
			}
			if err := n.ChangeWithSecrets(ctx, keys, append(lines, script.AwaitKubelet(n.Cluster.ReadyTimeout, 1))...); err != nil {
				return fmt.Errorf("install the kubelet's certificate: %w", err)
			}
			return nil
		},
	}
}

// unitsUsingKubeletKeys are the units that log in with the kubelet's certificate.
func unitsUsingKubeletKeys(n *node.Node) []string {
	return slices.DeleteFunc([]string{node.HubUnit, node.KubeletUnit}, func(unit string) bool { return unit == node.HubUnit && !n.Facts.HasHubUnit })
}
