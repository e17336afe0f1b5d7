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

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
	"github.com/yurtfleet/yurtfleet/templates"
)

// undoAfter is how long a host waits for a run that is out of touch, before it rolls back by itself.
// It outlasts the transport's attempts to reconnect, so a link that drops and returns costs nothing.
const undoAfter = 3 * time.Minute

// errSelfRolledBack has the exact text that the shell's require_transaction prints.
var errSelfRolledBack = errors.New("the host has rolled this run's changes back by itself, as the run was out of touch")

// A transaction is this run's changes to the host since the last commit. scripts/timer.sh has the host's side.
type transaction struct {
	// id is set from the first change on.
	id string
	// committed is the id of the host's last.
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
func (s *Session) Begin(step string) { s.step = step }

// Touched reports whether an earlier step had a change to make.
func (s *Session) Touched() bool { return s.step != "" }

// BeginCustom marks the current step as one of the user's files or hooks, so that the commit first tests a new login.
func (s *Session) BeginCustom() { s.transaction.customStep = s.step }

// Change runs lines that change the host, as part of the current step. They run once, whatever the link does.
func (s *Session) Change(ctx context.Context, lines ...script.Line) error {
	return s.ChangeWithSecrets(ctx, nil, lines...)
}

// ChangeWithSecrets is Change with standard input, which keeps secrets out of the script's text.
func (s *Session) ChangeWithSecrets(ctx context.Context, secrets []byte, lines ...script.Line) error {
	if err := s.checkJournal(); err != nil {
		return err
	}
	t := &s.transaction
	if t.id == "" {
		t.id = rand.Text()
		t.base.Store(new(cmp.Or(t.committed, "-")))
	}
	first := s.resumeTransaction()
	if !t.opened {
		first = append(first, s.openTransaction()...)
	}
	if t.customStep == s.step {
		first = append(first, script.BeginCustom())
	}
	err := s.runDetached(ctx, secrets, slices.Concat(first, lines))
	if err == nil {
		t.opened, s.hasStore = true, true // which comes with the journal
	}
	return err
}

func (s *Session) openTransaction() []script.Line {
	open := script.OpenTransaction(s.transaction.id)
	if s.NoRollback {
		return []script.Line{open}
	}
	unit := templates.Render("units/yurtfleet-undo.service", struct{ Folder string }{facts.StateFolder})
	return []script.Line{open, script.ArmTimer(unit, script.RunTimer(s.transaction.id, undoAfter))}
}

// resumeTransaction starts a script that builds on this run's earlier changes, which must still be there.
func (s *Session) resumeTransaction() []script.Line {
	if !s.transaction.opened {
		return s.prologue()
	}
	return append(s.prologue(), script.RequireTransaction(s.transaction.id))
}

// ChangeAndCommit is ChangeWithSecrets and Commit in one script, for a change that no rollback may follow.
func (s *Session) ChangeAndCommit(ctx context.Context, secrets []byte, lines ...script.Line) error {
	if err := s.checkLogin(ctx); err != nil {
		return err
	}
	return s.noteCommit(s.ChangeWithSecrets(ctx, secrets, append(lines, script.Commit())...))
}

// Commit implements playbook.Target.
func (s *Session) Commit(ctx context.Context) error {
	if s.transaction.id == "" {
		return nil
	}
	if err := s.checkLogin(ctx); err != nil {
		return fmt.Errorf("%w: %w", playbook.ErrCommitRefused, err)
	}
	err := s.noteCommit(s.runDetached(ctx, nil, append(s.resumeTransaction(), script.Commit())))
	if errors.Is(err, errSelfRolledBack) {
		return fmt.Errorf("%w: %w", playbook.ErrCommitRefused, err)
	}
	return err
}

// noteCommit ends the transaction if its commit has succeeded, and returns the commit's error.
func (s *Session) noteCommit(err error) error {
	if err == nil {
		s.transaction.committed = s.transaction.id
		s.endTransaction()
	}
	return err
}

// checkLogin tests that a new login still works after the user's files and hooks.
func (s *Session) checkLogin(ctx context.Context) error {
	if s.transaction.customStep == "" {
		return nil
	}
	if err := s.conn.CheckLogin(ctx); err != nil {
		return fmt.Errorf("after the inventory's files and hooks, a new login does not work: %w", err)
	}
	s.transaction.customStep = "" // a commit that is sent again may have taken effect, and must not be refused then
	return nil
}

func (s *Session) endTransaction() {
	t := &s.transaction
	t.id, t.customStep, t.opened = "", "", false
	t.base.Store(nil)
}

// withTimerHint adds to err that the host will roll an open transaction back by itself.
func (s *Session) withTimerHint(err error) error {
	if s.transaction.baseID() == "" || s.NoRollback {
		return err
	}
	return hint.Addf(err, "after %.0f minutes out of touch, the host undoes this run's changes by itself", undoAfter.Minutes())
}
