package kubeadm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// Recover rolls back what an earlier run left half done, on the host and in the cluster,
// so that this one starts from a known state. The peer is nil while no master runs.
func Recover(peer *Peer) node.Step {
	return node.Step{
		Name:        "recover",
		Reobserve:   true,
		ChooseAgain: true,
		ForwardOnly: true,
		Commit:      true,
		Check: func(n *node.Node) playbook.Change {
			switch journal := n.Facts.Journal; {
			case journal.Damage != "":
				return playbook.Change{Summary: "would fail: the journal is damaged"}
			case n.HasOtherCA(): // not ours to touch, as a later check says
				return playbook.Change{}
			case journal.Open:
				return playbook.Change{Summary: "roll back what an earlier run left half done"}
			default:
				return playbook.ChangeIf(journal.Repairable, "repair the damaged journal")
			}
		},
		Apply: func(ctx context.Context, n *node.Node) error { return recoverHost(ctx, n, peer) },
	}
}

func recoverHost(ctx context.Context, n *node.Node, peer *Peer) error {
	if err := n.CheckJournal(); err != nil {
		return err
	}
	journal := n.Facts.Journal
	isNew := journal.Open && journal.Committed.Cluster == ""
	// Not a host that something else has joined meanwhile.
	wasJoining := isNew && n.Cluster.API() != nil && (journal.ClaimsPods() || !n.Facts.HasKubeletConf)
	switch {
	case wasJoining && mayBeMember(n) && peer == nil:
		return hint.Add(errors.New("its join was not finished, and it must leave etcd before it is rolled back"),
			"run yurtfleet apply, with a master listed that runs the cluster")
	case wasJoining && mayBeMember(n): // first, as a quorum may need its etcd
		if err := removeEtcdMember(ctx, n, *peer); err != nil {
			return err
		}
	case isNew && journal.Marks.EtcdAddress != "" && journal.ClaimsPods():
		if err := protectUsedEtcd(ctx, n); err != nil {
			return err
		}
	}
	if err := n.Recover(ctx); err != nil || !wasJoining {
		return err
	}
	return leaveCluster(ctx, n)
}

// protectUsedEtcd refuses to roll back an uncommitted first master whose cluster has been used since.
// If the API cannot tell, etcd's data and the keys are set aside.
func protectUsedEtcd(ctx context.Context, n *node.Node) error {
	const kinds = "nodes,namespaces,persistentvolumes,pods,services,deployments,configmaps,secrets"
	objects, err := APIObjects(ctx, n, kinds)
	if err != nil {
		n.Warn("its unfinished cluster does not answer, and is rolled back; any data of etcd's stays in /var/lib/yurtfleet/rolled-back-* until a reset")
		return n.ChangeWithoutUndo(ctx, script.SetEtcdAside())
	}
	ofEveryCluster := []string{
		"node/" + n.Name, "service/kubernetes", "configmap/kube-root-ca.crt",
		"namespace/default", "namespace/kube-system", "namespace/kube-public", "namespace/kube-node-lease",
	}
	users := slices.DeleteFunc(objects, func(object string) bool { return slices.Contains(ofEveryCluster, object) })
	if len(users) == 0 {
		return nil
	}
	const shown = 5
	return hint.Add(fmt.Errorf("an earlier run did not finish this master, but its cluster has been used, so it is not rolled back: it has %s", strings.Join(users[:min(len(users), shown)], ", ")),
		"if that run was a restore, run it again; else, to lose this cluster, run: yurtfleet reset --all")
}

// APIObjects asks a master's own kubectl for the objects of some kinds, as KIND/NAME, for a run that must also work without the API.
func APIObjects(ctx context.Context, master *node.Node, kinds string) ([]string, error) {
	output, err := master.Query(ctx, script.APIObjects(kinds))
	return strings.Fields(string(output)), err
}
