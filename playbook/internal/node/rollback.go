package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// UndoStep implements playbook.Target.
func (s *Session) UndoStep(ctx context.Context) error { return s.undo(ctx, script.UndoStep) }

// Rollback implements playbook.Target.
func (s *Session) Rollback(ctx context.Context) error {
	s.stopEarlyUploads()
	return s.undo(ctx, script.UndoOpen)
}

// Recover repairs the journal, and rolls back what an earlier run left open.
func (n *Node) Recover(ctx context.Context) error {
	return n.undo(ctx, script.UndoOpen, n.RepairJournal()...)
}

// Restore undoes everything in the journal, after the given lines. Uploads that are not to be kept go first, as the disk may be full.
func (s *Session) Restore(ctx context.Context, keepArtifacts bool, first ...script.Line) error {
	artifacts := script.DropArtifacts()
	if keepArtifacts {
		artifacts = script.StoreInstalled()
	}
	return s.undo(ctx, script.UndoAll, append([]script.Line{artifacts, script.GuardLogin(s.LoginUser())}, first...)...)
}

func (s *Session) undo(ctx context.Context, scope script.Scope, first ...script.Line) error {
	if err := s.checkJournal(); err != nil {
		return err
	}
	// The fence comes first too, or we might stop the kubeadm of a run that has taken over.
	err := s.runDetached(ctx, nil, slices.Concat([]script.Line{s.fence(), script.StopKubeadm()}, s.prologue(), first, []script.Line{script.Undo(scope)}))
	if err == nil && scope != script.UndoStep {
		s.endTransaction()
	}
	interrupted := errors.Is(ctx.Err(), context.Canceled) // nothing is stuck, and the list would delay the exit
	if err != nil && scope != script.UndoStep && !IsUnreachable(err) && !interrupted {
		return fmt.Errorf("%w%s", err, s.leftToUndo(ctx, scope == script.UndoAll))
	}
	return err
}

// leftToUndo lists the journal's entries for an error message, a line for each step, or is "" if they cannot be had.
func (s *Session) leftToUndo(ctx context.Context, committedToo bool) string {
	const timeout = 15 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	output, err := s.Query(ctx, script.Cat(facts.JournalPath))
	if err != nil {
		return ""
	}
	return facts.DescribeEntries(string(output), committedToo)
}
