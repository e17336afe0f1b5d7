package kubeadm

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// LeaveEtcd has a peer remove the master's etcd member. kubeadm's own reset only warns when that fails.
func LeaveEtcd(peer Peer) node.Step {
	return node.Step{
		Name: "leave-etcd",
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(n.Facts.Resetting && (n.OwnsObject() || mayBeMember(n)), "remove the etcd member")
		},
		Apply: func(ctx context.Context, n *node.Node) error { return removeEtcdMember(ctx, n, peer) },
	}
}

// mayBeMember reports whether the host may be in this cluster's etcd. A master of another cluster is not, even with the name of one that is.
func mayBeMember(n *node.Node) bool {
	marks := n.Facts.Journal.Marks
	return marks.EtcdAddress != "" && cmp.Or(marks.Cluster, n.Cluster.Found.ID) == n.Cluster.Found.ID
}

func removeEtcdMember(ctx context.Context, n *node.Node, peer Peer) error {
	if err := n.Lock(ctx); err != nil { // the member could be the work of a run that has taken over
		return err
	}
	return peer.removeMember(ctx, n.Name, cmp.Or(n.Facts.Journal.Marks.EtcdAddress, n.APIAddress()))
}

type etcdMember struct {
	ID         uint64
	Name       string
	PeerURLs   []string
	ClientURLs []string
	IsLearner  bool
}

// is reports whether this is the named member. One that never started has no name, and is matched by address.
func (m etcdMember) is(name, address string) bool {
	return m.Name == name || (m.Name == "" && slices.Contains(m.PeerURLs, "https://"+address+":2380"))
}

// HasMember reports whether etcd has a member of that name.
func (p Peer) HasMember(ctx context.Context, name string) (bool, error) {
	members, err := p.members(ctx)
	return slices.ContainsFunc(members, func(m etcdMember) bool { return m.Name == name }), err
}

func (p Peer) members(ctx context.Context) ([]etcdMember, error) {
	var list struct{ Members []etcdMember }
	output, err := p.Master.Query(ctx, script.Etcdctl(p.CRISocket, "member", "list", "--write-out=json"))
	if err == nil {
		err = json.Unmarshal(output, &list)
	}
	if err != nil {
		return nil, hint.Add(fmt.Errorf("list etcd's members: %w", err),
			"etcd answers only while more than half of the masters do; if the others are gone for good, restore a backup")
	}
	return list.Members, nil
}

func (p Peer) removeMember(ctx context.Context, name, address string) error {
	members, err := p.members(ctx)
	for _, member := range members {
		if member.is(name, address) {
			if err := p.Master.RunOnce(ctx, script.RemoveEtcdMember(p.CRISocket, member.ID)); err != nil {
				return fmt.Errorf("remove the etcd member: %w", err)
			}
		}
	}
	return err
}
