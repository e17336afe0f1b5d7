package kube

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// Each makes a request for each item, some at a time, as a large fleet's would take too long in turn. The first error ends it.
func Each[T any](ctx context.Context, items []T, request func(context.Context, T) error) error {
	const atOnce = 20
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for _, item := range items {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return request(ctx, item)
		})
	}
	return group.Wait()
}
