package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
	"github.com/yurtfleet/yurtfleet/templates"
)

// undoAfter is how long a host waits for a run that is out of touch, before it rolls back by itself.
// It outlasts the transport's attempts to reconnect, so a link that drops and returns costs nothing.
const undoAfter = 3 * time.Minute

// errUndoneAlone is all that require_transaction says.
var errUndoneAlone = errors.New("the host has rolled this run's changes back by itself, as the run was out of touch")

// A transaction is this run's changes to the host since the last commit. scripts/timer.sh has the host's side.
type transaction struct {
	// id is set from the first change on.
	id string
	// committed is the id of this run's last, which the facts may be too old to have.
	committed string
	// opened is true once the host is known to have it.
	opened bool
	// base names the committed one that it builds on, and is set while id is. The lease's renewals read it too.
	base atomic.Pointer[string]
	// customStep is the latest step that is one of the user's files or hooks, any of which may lock us out.
	customStep string
}

func (t *transaction) baseID() string { return *cmp.Or(t.base.Load(), new("")) }

// Begin implements playbook.Target.
func (n *Node) Begin(step string) { n.step, n.Touched = step, true }

// BeginCustom says that the current step is the user's own.
func (n *Node) BeginCustom() { n.transaction.customStep = n.step }

// Change runs lines that change the host, as part of the current step. They run once, whatever the link does.
func (n *Node) Change(ctx context.Context, lines ...script.Line) error {
	return n.ChangeWithSecrets(ctx, nil, lines...)
}

// ChangeWithSecrets is Change with standard input, which keeps a secret out of the script too.
func (n *Node) ChangeWithSecrets(ctx context.Context, secrets []byte, lines ...script.Line) error {
	if err := n.CheckJournal(); err != nil {
		return err
	}
	t := &n.transaction
	if t.id == "" {
		t.id = rand.Text()
		t.base.Store(new(cmp.Or(t.committed, n.Facts.Journal.Committed.Transaction, "-")))
	}
	first := n.resumeTransaction()
	if !t.opened {
		first = append(first, n.openTransaction()...)
	}
	if t.customStep == n.step {
		first = append(first, script.BeginCustom())
	}
	err := n.runDetached(ctx, secrets, slices.Concat(first, lines))
	t.opened = t.opened || err == nil
	return err
}

func (n *Node) openTransaction() []script.Line {
	open := script.OpenTransaction(n.transaction.id)
	if n.NoRollback {
		return []script.Line{open}
	}
	unit := templates.Render("units/yurtfleet-undo.service", struct{ Folder string }{stateFolder})
	return []script.Line{open, script.ArmTimer(unit, script.RunTimer(n.transaction.id, undoAfter))}
}

// resumeTransaction starts a script that builds on this run's earlier changes, which must still be there.
func (n *Node) resumeTransaction() []script.Line {
	if !n.transaction.opened {
		return n.prologue()
	}
	return append(n.prologue(), script.RequireTransaction(n.transaction.id))
}

// ChangeAndCommit is ChangeWithSecrets and Commit in one script, for a change that no rollback may follow.
func (n *Node) ChangeAndCommit(ctx context.Context, secrets []byte, lines ...script.Line) error {
	if err := n.checkLogin(ctx); err != nil {
		return err
	}
	err := n.ChangeWithSecrets(ctx, secrets, append(lines, script.Commit())...)
	if err == nil {
		n.noteCommit()
	}
	return err
}

// Commit implements playbook.Target.
func (n *Node) Commit(ctx context.Context) error {
	if n.transaction.id == "" {
		return nil
	}
	if err := n.checkLogin(ctx); err != nil {
		return fmt.Errorf("%w: %w", playbook.ErrCommitRefused, err)
	}
	switch err := n.runDetached(ctx, nil, append(n.resumeTransaction(), script.Commit())); {
	case errors.Is(err, errUndoneAlone):
		return fmt.Errorf("%w: %w", playbook.ErrCommitRefused, err)
	case err != nil:
		return err
	}
	n.noteCommit()
	return nil
}

// checkLogin makes sure that the user's files and hooks have left the next run a way in.
func (n *Node) checkLogin(ctx context.Context) error {
	if n.transaction.customStep == "" {
		return nil
	}
	if err := n.conn.CheckLogin(ctx); err != nil {
		return fmt.Errorf("after the inventory's files and hooks, a new login does not work: %w", err)
	}
	n.transaction.customStep = "" // a commit that is sent again may have taken effect, and must not be refused then
	return nil
}

func (n *Node) noteCommit() {
	n.transaction.committed = n.transaction.id
	n.endTransaction()
}

func (n *Node) endTransaction() {
	t := &n.transaction
	t.id, t.customStep, t.opened = "", "", false
	t.base.Store(nil)
}

// timerHint is for the error of a run that can no longer get at the host.
func (n *Node) timerHint() string {
	if n.transaction.baseID() == "" || n.NoRollback {
		return ""
	}
	return fmt.Sprintf("\nhint: after %.0f minutes out of touch, the host undoes this run's changes by itself", undoAfter.Minutes())
}
