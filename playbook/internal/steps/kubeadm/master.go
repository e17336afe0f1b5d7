package kubeadm

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
)

// A Peer is a master that runs, and will stay. Another's steps may query it while its own track goes on.
type Peer struct {
	Master    *node.Node
	CRISocket string
}

// JoinMaster adds the host to the control plane. The keys that masters share
// come straight from a peer, so nothing can expire, and nothing is left in the cluster.
func JoinMaster(after *playbook.Gate, peer Peer) node.Step {
	return node.Step{
		Name:   "kubeadm-join",
		After:  after,
		Commit: true, // etcd counts on it from here
		Check:  func(n *node.Node) playbook.Change { return playbook.ChangeIf(!n.HasJoined(), "join the control plane") },
		Apply: func(ctx context.Context, n *node.Node) error {
			return n.Cluster.InMastersTurn(ctx, func() error { return joinMaster(ctx, n, peer) })
		},
		// A quorum may need this etcd by now.
		Detach: func(ctx context.Context, n *node.Node) error { return removeEtcdMember(ctx, n, peer) },
		Undo:   deleteOwnNode,
	}
}

func joinMaster(ctx context.Context, n *node.Node, peer Peer) error {
	var paths []string
	for _, name := range []string{"ca.crt", "ca.key", "sa.pub", "sa.key", "front-proxy-ca.crt", "front-proxy-ca.key", "etcd/ca.crt", "etcd/ca.key"} {
		paths = append(paths, "/etc/kubernetes/pki/"+name)
	}
	keys, err := peer.Master.Query(ctx, node.Call("print_secrets", paths...))
	if err != nil {
		return fmt.Errorf("read the cluster's keys from another master: %w", err)
	}
	if err := addCertSANs(ctx, n.Cluster, n.AsMaster()); err != nil {
		return err
	}
	return join(ctx, n, keys)
}

// addCertSANs tells kubeadm the addresses of masters that were not known at init.
func addCertSANs(ctx context.Context, c *cluster.Cluster, joining cluster.Master) error {
	const name, key = "kubeadm-config", "ClusterConfiguration"
	text, err := c.API().ReadConfig(ctx, name, key)
	if err != nil {
		return err
	}
	var stored unstructured.Unstructured // keeps the fields that we do not know
	if err := yaml.Unmarshal([]byte(text), &stored); err != nil {
		return fmt.Errorf("read the ConfigMap %s: %w", name, err)
	}
	known, _, _ := unstructured.NestedStringSlice(stored.Object, "apiServer", "certSANs")
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(known, c.CertSANs(joining)))))
	if slices.Equal(all, known) {
		return nil
	}
	if err := unstructured.SetNestedStringSlice(stored.Object, all, "apiServer", "certSANs"); err != nil {
		return err
	}
	edited, err := yaml.Marshal(stored.Object)
	if err != nil {
		return err
	}
	return c.API().WriteConfig(ctx, name, key, string(edited))
}
