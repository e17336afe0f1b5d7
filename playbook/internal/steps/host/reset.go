package host

import (
	"context"
	"errors"
	"time"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// restoreTimeout keeps a stuck runtime from holding up a reset for ever.
const restoreTimeout = 5 * time.Minute

// CheckOwner refuses to reset a host that is listed twice and, unless
// it may be wiped, one that is not this cluster's or that we did not set up.
func CheckOwner(wipeForeign bool) node.Step {
	return node.Step{
		Name:    "check-owner",
		Passive: true,
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(checkOwner(n, wipeForeign) != nil, "the host may not be ours to reset")
		},
		Apply: func(_ context.Context, n *node.Node) error { return checkOwner(n, wipeForeign) },
	}
}

func checkOwner(n *node.Node, wipeForeign bool) error {
	if err := n.CheckUnique(); err != nil {
		return err
	}
	other, isForeign := n.ForeignInstall()
	switch {
	case isForeign && !other.Wipeable && !n.NeedsReset():
		return hint.Add(errors.New(other.Name+" has set this host up, and only it can clean up after itself"),
			other.Remedy)
	case wipeForeign:
		return nil
	case n.Facts.Journal.Damage != "":
		return n.CheckJournal()
	case isForeign && other.Wipeable && !n.IsAdopted():
		return hint.Add(errors.New(other.Name+" has set this host up, not yurtfleet"),
			"add --wipe-foreign to remove its pods, keys and data all the same")
	}
	if err := n.CheckMembership(); err != nil && !n.Facts.Resetting {
		return hint.Add(err, "correct its address, or cluster.name; or add --wipe-foreign to reset it all the same")
	}
	return nil
}

// BeginReset notes on the host that there is no way back, so that any next run finishes the reset.
func BeginReset() node.Step {
	return node.Step{
		Name:      "begin-reset",
		Reobserve: true,
		Check: func(n *node.Node) playbook.Change {
			other, _ := n.ForeignInstall()
			begins := !n.Facts.Resetting && (n.Facts.Journal.Exists || n.OwnsObject() || other.Wipeable)
			return playbook.ChangeIf(begins || n.Facts.Journal.Damage != "", "pass the point of no return")
		},
		Apply: beginReset,
	}
}

func beginReset(ctx context.Context, n *node.Node) error {
	var uid string // once the journal is gone, nothing else may show that the Node is this host's
	if n.OwnsObject() {
		uid = string(n.Object().UID)
	}
	if n.Facts.Journal.Damage == "" {
		return n.ChangeWithoutUndo(ctx, append(n.RepairJournal(), script.BeginReset(uid))...)
	}
	// The mark comes first here, or a run that is cut short could leave what is salvaged to pass for a whole journal.
	salvage, err := n.SalvageJournal()
	if err != nil {
		return err
	}
	return n.ChangeWithoutUndo(ctx, script.BeginReset(uid), salvage)
}

// Restore undoes the whole journal, but for what the login depends on. It sets the user's edits aside.
func Restore(keepArtifacts bool) node.Step {
	return node.Step{
		Name:    "restore-host",
		Timeout: restoreTimeout,
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(n.Facts.Resetting && n.Facts.Journal.Exists, "undo the journal")
		},
		Apply: func(ctx context.Context, n *node.Node) error {
			return n.Restore(ctx, keepArtifacts, preserveUserFiles(n)...)
		},
	}
}

// WipeForeign removes a node that kubeadm or yurtadm set up without us, if that is allowed or it was adopted.
func WipeForeign(allowed bool) node.Step {
	return node.Step{
		Name:    "wipe-host",
		Timeout: restoreTimeout,
		Check: func(n *node.Node) playbook.Change {
			other, _ := n.ForeignInstall()
			return playbook.ChangeIf(other.Wipeable && (allowed || (n.IsAdopted() && n.Facts.Resetting)), "remove what %s left", other.Name)
		},
		Apply: func(ctx context.Context, n *node.Node) error {
			runtime, err := n.FindRuntime()
			if err != nil {
				return err
			}
			return n.ChangeWithoutUndo(ctx, script.WipeForeign(runtime.Socket, n.Host.Role))
		},
	}
}

// Forget removes our own folder, or all of it but the uploads.
func Forget(keepArtifacts bool) node.Step {
	forget := script.ForgetHost()
	if keepArtifacts {
		forget = script.KeepOnlyArtifacts()
	}
	return node.Step{
		Name: "forget-host",
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(n.Facts.Resetting || (n.Facts.HasState && !keepArtifacts), "remove yurtfleet's folder")
		},
		Apply: func(ctx context.Context, n *node.Node) error { return n.ChangeWithoutUndo(ctx, forget) },
	}
}
