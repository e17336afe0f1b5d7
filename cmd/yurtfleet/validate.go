package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

func validateCommand(a *app) *cobra.Command {
	var connect bool
	command := a.withSelectionFlags(&cobra.Command{
		Use:     "validate",
		Short:   "Check the inventory and list its hosts; with --connect, check the hosts too",
		Example: "  yurtfleet validate -i inventory.yaml\n  yurtfleet validate --connect",
		Args:    cobra.NoArgs,
		RunE: a.runPlay(func(ctx context.Context, options plays.Options) (plays.Summary, error) {
			a.quiet = true
			if connect {
				return plays.Preflight(ctx, options)
			}
			return plays.Validate(ctx, options)
		}),
	})
	command.Flags().BoolVar(&connect, "connect", false, "log in to each host and run the preflight checks, changing nothing")
	return command
}
