package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

func validateCommand(a *app) *cobra.Command {
	return a.selecting(&cobra.Command{
		Use:     "validate",
		Short:   "Check the inventory and list its hosts, without connecting",
		Example: "  yurtfleet validate -i inventory.yaml",
		Args:    cobra.NoArgs,
		RunE: a.runs(func(_ context.Context, options plays.Options) (plays.Summary, error) {
			return plays.Validate(options)
		}),
	})
}
