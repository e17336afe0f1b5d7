package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

func revokeCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "revoke NAME...",
		Short:   "Shut a stolen node out for good, and list the Secrets that it held",
		Example: "  yurtfleet revoke till-7",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, names []string) error {
			return a.runPlay(func(ctx context.Context, options plays.Options) (plays.Summary, error) {
				revoke := plays.RevokeOptions{Nodes: names}
				if !a.yes && a.hasTerminal() {
					revoke.Confirm = func() error {
						return a.confirm(ctx, fmt.Sprintf("No host can ever join as %s again, and each API server restarts.\nRevoke?", strings.Join(names, " or ")))
					}
				}
				return plays.Revoke(ctx, options, revoke)
			})(command, names)
		},
	}
}
