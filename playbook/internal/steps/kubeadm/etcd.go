package kubeadm

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
)

// LeaveEtcd has a peer remove the master's etcd member. kubeadm's own reset only warns when that fails.
func LeaveEtcd(peer Peer) node.Step {
	return node.Step{
		Name: "leave-etcd",
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(n.Facts.Journal.Exists, "remove the etcd member")
		},
		Apply: func(ctx context.Context, n *node.Node) error { return removeEtcdMember(ctx, n, peer) },
	}
}

// AbandonEtcd is LeaveEtcd for a master whose join was interrupted, and is about to be rolled back.
func AbandonEtcd(peer Peer) node.Step {
	step := LeaveEtcd(peer)
	step.Passive = true // so that its failure sets off no rollback
	step.Check = func(n *node.Node) playbook.Change {
		journal := n.Facts.Journal
		return playbook.ChangeIf(n.Cluster.FoundID != "" && journal.Open && journal.Committed[node.MarkCluster] == "", "remove any etcd member of an interrupted join")
	}
	return step
}

func removeEtcdMember(ctx context.Context, n *node.Node, peer Peer) error {
	output, err := peer.Master.Query(ctx, node.Call("etcdctl", peer.CRISocket, "member", "list", "--write-out=json"))
	if err != nil {
		return fmt.Errorf("list etcd's members: %w", err)
	}
	var list struct {
		Members []struct {
			ID       uint64
			PeerURLs []string
		}
	}
	if err := json.Unmarshal(output, &list); err != nil {
		return fmt.Errorf("list etcd's members: %w", err)
	}
	for _, member := range list.Members {
		// By address, since a member that never started has no name.
		if slices.Contains(member.PeerURLs, "https://"+n.APIAddress()+":2380") {
			const hex = 16
			if err := peer.Master.RunOnce(ctx, node.Call("remove_etcd_member", peer.CRISocket, strconv.FormatUint(member.ID, hex))); err != nil {
				return fmt.Errorf("remove the etcd member: %w", err)
			}
		}
	}
	return nil
}
