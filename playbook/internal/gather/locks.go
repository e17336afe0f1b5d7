package gather

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
)

// Locks settles, before any change, the locks that other runs have on the selected hosts.
// A live run's refuses this whole run. A dead run's is cleared away, and the host's facts are read again.
func (g *Gatherer) Locks(ctx context.Context) error {
	held := g.Hosts.Selected().Answered().Where(func(h *fleet.Host) bool { return h.Facts.LockHolder != "" })
	ctx, refuse := context.WithCancelCause(ctx)
	defer refuse(nil)
	g.Each(ctx, held, func(h *fleet.Host, _ error) {
		switch err := h.Lock(ctx); {
		case err == nil:
			_ = Read(ctx, h) // which ends a host that fails
			if !h.IsMaster() {
				h.Unlock(ctx)
			}
		case errors.As(err, new(node.LockedError)):
			refuse(fmt.Errorf("%s: %w", h, err))
		case ctx.Err() == nil:
			h.Err = err
			h.End(fleet.OutcomeOf(playbook.LockStep, err))
		}
	})
	return context.Cause(ctx)
}

// LockMasters keeps other runs off these masters until this one ends, and reads their facts again.
func (g *Gatherer) LockMasters(ctx context.Context, masters fleet.Hosts) error {
	if err := lockInOrder(ctx, masters); err != nil {
		return err
	}
	return g.Facts(ctx, masters, true)
}

// lockInOrder locks hosts by name, so that of two runs that want them all, one gets them all.
func lockInOrder(ctx context.Context, hosts fleet.Hosts) error {
	for _, h := range slices.SortedFunc(slices.Values(hosts), func(a, b *fleet.Host) int { return strings.Compare(a.Name, b.Name) }) {
		if err := h.Lock(ctx); err != nil {
			return fmt.Errorf("%s: %w", h, err)
		}
	}
	return nil
}
