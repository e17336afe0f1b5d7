package kubeadm

import (
	"context"
	"fmt"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// A Peer is a running master that stays. Other hosts' steps may query it while its own steps run.
type Peer struct {
	Master    *node.Node
	CRISocket string
}

// JoinMaster adds the host to the control plane. The keys that masters share
// come straight from a peer, so nothing can expire, and nothing is left in the cluster.
func JoinMaster(after *playbook.Gate, peer Peer) node.Step {
	return node.Step{
		Name:      "kubeadm-join",
		Reobserve: true,
		After:     after,
		Commit:    true, // etcd counts on it from here
		Check:     func(n *node.Node) playbook.Change { return playbook.ChangeIf(!n.HasJoined(), "join the control plane") },
		Apply: func(ctx context.Context, n *node.Node) error {
			return n.Cluster.WithMasterLock(ctx, func() error { return joinMaster(ctx, n, peer) })
		},
		// A quorum may need this etcd by now.
		Detach: func(ctx context.Context, n *node.Node) error { return removeEtcdMember(ctx, n, peer) },
		Undo:   leaveCluster,
	}
}

func self(n *node.Node) Peer { return Peer{Master: n, CRISocket: n.Runtime().Socket} }

func printSharedKeys(spec cluster.Spec) script.Line {
	var paths []string
	for _, name := range spec.SharedKeys() {
		paths = append(paths, cluster.KeyFolder+name)
	}
	return script.PrintSecrets(paths...)
}

func joinMaster(ctx context.Context, n *node.Node, peer Peer) error {
	keys, err := peer.Master.Query(ctx, printSharedKeys(n.Cluster.Spec))
	if err != nil {
		return fmt.Errorf("read the cluster's keys from another master: %w", err)
	}
	// A master that was here before, and was wiped with no word to etcd, is still a member.
	if err := removeEtcdMember(ctx, n, peer); err != nil {
		return err
	}
	if err := peer.requireAllHealthy(ctx, "no master can join"); err != nil {
		return err
	}
	// It joins with the settings that are known to work, and with its own addresses in its certificate.
	if err := publishConfiguration(ctx, n.Cluster, n.Cluster.RecordedControlPlane(), n.AsMaster()); err != nil {
		return err
	}
	if err := n.Cluster.RefreshDenylist(ctx); err != nil {
		return err
	}
	return join(ctx, n, keys)
}

// publishConfiguration writes what kubeadm builds a joining master from.
func publishConfiguration(ctx context.Context, c *cluster.Cluster, users inventory.ControlPlane, master cluster.Master) error {
	return c.API().WriteConfig(ctx, "kubeadm-config", "ClusterConfiguration", clusterConfiguration(c, users, master))
}
