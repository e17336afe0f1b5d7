package playbook

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

// cleanupTimeout bounds a rollback or commit, which outlive the run's context.
const cleanupTimeout = 5 * time.Minute

// ErrCommitRefused marks an error of Target.Commit after which nothing is final, so that the target is rolled back.
var ErrCommitRefused = errors.New("refused")

func (w *walk[T]) commit(ctx context.Context) error {
	if len(w.pending) == 0 {
		return nil
	}
	if err := w.cleanUp(ctx, w.Target.Commit); err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	w.pending, w.committed = nil, true
	return nil
}

// stop ends a walk that cannot go on, and takes the target back to its last commit.
func (w *walk[T]) stop(ctx context.Context, step Step[T], result Result, err error) Outcome {
	outcome := Outcome{Result: result, Step: step.Name, Err: err}
	if w.ForwardOnly || step.ForwardOnly || len(w.pending) == 0 {
		return outcome
	}
	if w.engine.NoRollback {
		outcome.Err = hint.Add(fmt.Errorf("%w\nnot rolled back, as asked: %s", err, w.pendingNames()),
			"the next run starts by rolling that back")
		return outcome
	}
	w.emit(Event{Kind: RollingBack, Step: step.Name})
	switch undoErr := w.rollback(ctx); {
	case undoErr != nil:
		outcome.Result = Failed
		outcome.Err = hint.Add(fmt.Errorf("%w\nthe rollback of %s failed too: %w", err, w.pendingNames(), undoErr),
			"the next run finishes it")
	case result == Failed && !w.committed:
		outcome.Result = RolledBack
	}
	return outcome
}

func (w *walk[T]) pendingNames() string {
	names := make([]string, len(w.pending))
	for i, step := range w.pending {
		names[i] = step.Name
	}
	return strings.Join(names, ", ")
}

func (w *walk[T]) rollback(ctx context.Context) error {
	err := w.detach(ctx)
	mayUndo := err == nil
	if mayUndo {
		err = w.cleanUp(ctx, w.Target.Rollback)
	}
	errs := []error{err}
	for _, step := range slices.Backward(w.pending) {
		if mayUndo || step.AlwaysUndo {
			errs = append(errs, w.hook(ctx, step.Undo))
		}
	}
	return errors.Join(errs...)
}

func (w *walk[T]) detach(ctx context.Context) error {
	// What another run has done since it took the lock is not ours to undo.
	if err := w.cleanUp(ctx, w.Target.Lock); err != nil {
		return err
	}
	for _, step := range slices.Backward(w.pending) {
		if err := w.hook(ctx, step.Detach); err != nil {
			return err
		}
	}
	return nil
}

func (w *walk[T]) hook(ctx context.Context, hook func(context.Context, T) error) error {
	if hook == nil {
		return nil
	}
	return w.cleanUp(ctx, func(ctx context.Context) error { return hook(ctx, w.Target) })
}

// cleanUp runs work that must be done even though the run was interrupted.
func (w *walk[T]) cleanUp(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	return w.engine.Retry.Do(ctx, work)
}
