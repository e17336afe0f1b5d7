package kubeadm

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yurtfleet/yurtfleet/internal/archive"
	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// Restore makes a blank host the only master of the backup's cluster.
func Restore(backup *archive.Backup) node.Step {
	return node.Step{
		Name:      "restore-etcd",
		Reobserve: true,
		Commit:    true,
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(!n.HasJoined(), "the cluster as it was at %s", backup.Created.Format(time.RFC3339))
		},
		Apply: func(ctx context.Context, n *node.Node) error { return restore(ctx, n, backup) },
	}
}

func restore(ctx context.Context, n *node.Node, backup *archive.Backup) error {
	snapshot := artifact.File{Path: backup.Snapshot.Path, SHA256: backup.Snapshot.SHA256, Offset: backup.Snapshot.Offset, Size: backup.Snapshot.Size}
	if err := n.Change(ctx, script.ClaimUpload(snapshot.SHA256)); err != nil {
		return err
	}
	if err := n.Upload(ctx, snapshot); err != nil {
		return err
	}
	var keys []byte
	for name, key := range backup.Keys {
		keys = append(keys, secretFile(cluster.KeyFolder+name, key)...)
	}
	c := nodeConfig(n)
	c.Cluster = &clusterConfig{TokenDescription: tokenDescription(n), Configuration: clusterConfiguration(n.Cluster, n.Cluster.RecordedControlPlane())}
	fillEtcd := script.RestoreSnapshot(c.CRISocket, n.Release().EtcdImage(n.Arch()).Image(), snapshot.SHA256, n.Name, n.APIAddress())
	// Two of these edit the Node, and give up sooner than the API does on the snapshot's webhooks.
	const skipped = "addon,mark-control-plane,upload-config/kubelet"
	if err := run(ctx, n, c, keys, fillEtcd, script.RunKubeadm("init", "--skip-token-print", "--skip-phases", skipped)); err != nil {
		return err
	}
	if err := connectToNewAPI(ctx, n); err != nil {
		return err
	}
	// The run's list may be newer than the snapshot's. With this master's name on it, its Node could not register.
	if list := n.Cluster.Denylist(); list.Format != 0 || len(list.Names()) > 0 {
		if err := n.Cluster.RecordDenylist(ctx, list.Without(n.Name)); err != nil {
			return err
		}
	}
	api := n.Cluster.API()
	for _, object := range n.Cluster.Nodes() {
		if !kube.IsMaster(object) || object.Name == n.Name {
			continue
		}
		if err := api.Nodes.Delete(ctx, object.Name); err != nil { // kubeadm would take its pods for etcd's members
			return err
		}
	}
	err := n.Cluster.Within(ctx, "the kubelet to take its Node over", func(ctx context.Context) error {
		return api.Nodes.Await(ctx, n.Name, func(object *corev1.Node) bool {
			return object != nil && object.Status.NodeInfo.BootID == n.Facts.BootID && object.Status.NodeInfo.MachineID == n.Facts.MachineID
		})
	})
	if err != nil {
		return err
	}
	if err := api.Nodes.Update(ctx, n.Name, func(object *corev1.Node) { markControlPlane(n, object) }); err != nil {
		return err
	}
	if err := api.MarkUnavailable(ctx, n.Cluster.Found.Manager); err != nil { // or what follows would not wait for it
		return err
	}
	return markJoined(ctx, n)
}

// markControlPlane does what kubeadm's skipped phases would.
func markControlPlane(n *node.Node, object *corev1.Node) {
	if !kube.IsMaster(object) {
		metav1.SetMetaDataLabel(&object.ObjectMeta, corev1.LabelNodeExcludeBalancers, "")
	}
	if artifact.IsOlder(n.Cluster.Spec.Kubernetes, "1.34.0") {
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, socketAnnotation, nodeConfig(n).CRISocket)
	}
	applyLabels(n, object)
}
