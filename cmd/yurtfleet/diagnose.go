package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

func diagnoseCommand(a *app) *cobra.Command {
	return a.withSelectionFlags(&cobra.Command{
		Use:     "diagnose [FILE]",
		Short:   "Gather logs, configs and facts, with secrets masked, in a new file (default: diagnosis-TIME.tar.gz)",
		Example: "  yurtfleet diagnose --host till-7",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			path, err := outputPath(args, "diagnosis", ".tar.gz")
			if err != nil {
				return err
			}
			return a.runPlay(func(ctx context.Context, options plays.Options) (plays.Summary, error) {
				return plays.Diagnose(ctx, options, path)
			})(command, args)
		},
	})
}
