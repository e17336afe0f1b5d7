package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

func convertCommand(a *app) *cobra.Command {
	var overrides inventory.Overrides
	command := a.withApplyFlags(&cobra.Command{
		Use:     "convert",
		Short:   "Make running Kubernetes nodes OpenYurt's, with their pods in place",
		Example: "  yurtfleet convert\n  yurtfleet convert --group berlin --restart-containers all",
		Args:    cobra.NoArgs,
		RunE: a.runPlay(func(ctx context.Context, options plays.Options) (plays.Summary, error) {
			if err := options.Inventory.Override(overrides); err != nil {
				return plays.Summary{}, plays.UsageError{Err: err}
			}
			return plays.Convert(ctx, options)
		}),
	})
	flags := command.Flags()
	flags.StringVar(&overrides.OpenYurt, "openyurt-version", "", "the version of OpenYurt to install")
	flags.StringVar(&overrides.RestartContainers, "restart-containers", "",
		"which running containers go through the hub at once: system (the default), all or none")
	return command
}
