package plays

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/yurtfleet/yurtfleet/internal/inventory/writer"
	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/kubeadm"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/openyurt"
)

// InventoryOf writes an inventory for the cluster that a kubeconfig's current context leads to. It makes no SSH connection.
func InventoryOf(ctx context.Context, kubeconfigPath string) (string, error) {
	kubeconfig, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfigPath}).Load()
	if err != nil {
		return "", UsageError{fmt.Errorf("read the kubeconfig: %w", err)}
	}
	c := cluster.New(new(inventory.Inventory), DefaultReadyTimeout)
	defer c.Close()
	if err := c.Find(ctx, cluster.Access{Kubeconfig: kubeconfig}); err != nil {
		return "", err
	}
	return describe(c.Spec, c.Nodes(), kubeconfigPath)
}

func describe(spec cluster.Spec, nodes []*corev1.Node, kubeconfigPath string) (string, error) {
	file := writer.File{Cluster: writer.Cluster{Kubeconfig: kubeconfigPath}}
	taken := map[string]bool{}
	for _, role := range []inventory.Role{inventory.Master, inventory.Cloud, inventory.Edge} {
		for _, object := range nodes {
			if roleIn(object) != role {
				continue
			}
			h := describeHost(object, role)
			if taken[h.Address] { // at another site, behind a jump host that only the user knows
				h.Address = h.Name
			}
			taken[h.Address] = true
			file.Add(role, h)
		}
	}
	comment := []string{
		"Written by yurtfleet inventory from-cluster. Check each address: it is the node's own, which SSH may not reach.",
		fmt.Sprintf("The cluster runs Kubernetes %q with OpenYurt %q. Its versions and ranges stay as they run.", spec.Kubernetes, spec.OpenYurt),
		"To log in otherwise than ssh does, add a line such as ssh: {user: ubuntu, key: ~/.ssh/id_ed25519}",
	}
	if !spec.Foreign {
		comment = append(comment, "yurtfleet built it. Before you apply, put back your files and the settings of its components: left out, they are undone.")
	}
	return file.Text(comment...)
}

// roleIn takes a worker that says nothing of itself for a cloud host.
func roleIn(object *corev1.Node) inventory.Role {
	if object.Labels[kube.EdgeLabel] == "true" && !kube.IsMaster(object) {
		return inventory.Edge
	}
	return cmp.Or(cluster.RoleOf(object), inventory.Cloud)
}

func describeHost(object *corev1.Node, role inventory.Role) writer.Host {
	h := writer.Host{Name: object.Name, Address: cmp.Or(kube.InternalIP(object), object.Name)}
	h.Labels, h.Taints = kubeadm.FromInventory(object) // or the next apply would take them away
	if arch := object.Status.NodeInfo.Architecture; arch == "amd64" || arch == "arm64" {
		h.Arch = arch
	}
	switch role {
	case inventory.Master:
		h.PublicAddress = cluster.MasterOf(object).PublicAddress
		return h
	case inventory.Edge:
		h.Metered = cluster.IsMetered(object)
		if kube.IsConverted(object) {
			h.Autonomy = cmp.Or(openyurt.Autonomy(object), "off")
		}
	}
	h.Pool = object.Labels[kube.PoolLabel]
	return h
}
