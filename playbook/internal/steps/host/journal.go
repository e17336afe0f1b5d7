package host

import (
	"context"
	"fmt"
	"time"

	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
)

// restoreTimeout keeps a stuck runtime from holding up a reset for ever.
const restoreTimeout = 5 * time.Minute

// Recover rolls back what an interrupted run left half done, so that this one starts from a known state.
func Recover() node.Step {
	return node.Step{
		Name:   "recover",
		Commit: true,
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(n.Facts.Journal.Open, "roll back an interrupted run")
		},
		Apply: func(ctx context.Context, n *node.Node) error {
			if err := n.Rollback(ctx); err != nil {
				return err
			}
			return n.Observe(ctx)
		},
	}
}

// DropUploads frees the space of the uploads, which were kept in case of a rollback.
func DropUploads() node.Step {
	return node.Step{
		Name:  "drop-uploads",
		Check: func(n *node.Node) playbook.Change { return playbook.ChangeIf(n.Touched, "remove installed uploads") },
		Apply: func(ctx context.Context, n *node.Node) error { return n.Change(ctx, node.Call("drop_artifacts")) },
	}
}

// RefuseForeign keeps a reset away from a node of another cluster than the one that the masters run.
func RefuseForeign() node.Step {
	return node.Step{
		Name:    "check-owner",
		Passive: true,
		Check: func(n *node.Node) playbook.Change {
			foreign := n.HasJoined() && n.Cluster.FoundID != "" && n.Facts.Journal.Marks[node.MarkCluster] != n.Cluster.FoundID
			return playbook.ChangeIf(foreign, "a node of another cluster")
		},
		Apply: func(_ context.Context, n *node.Node) error {
			return fmt.Errorf("the host is a node of another cluster, whose CA is %s\nhint: add --wipe-foreign to reset it all the same", n.Facts.Journal.Marks[node.MarkCluster])
		},
	}
}

// Restore undoes the whole journal.
func Restore() node.Step {
	return node.Step{
		Name:    "restore-host",
		Timeout: restoreTimeout,
		Check:   func(n *node.Node) playbook.Change { return playbook.ChangeIf(n.Facts.HasState, "undo the journal") },
		Apply:   func(ctx context.Context, n *node.Node) error { return n.Restore(ctx) },
	}
}
