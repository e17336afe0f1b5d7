package main

import (
	"github.com/spf13/cobra"

	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

func statusCommand(a *app) *cobra.Command {
	return a.withSelectionFlags(&cobra.Command{
		Use:     "status",
		Short:   "Show the state of the hosts and their Nodes",
		Example: "  yurtfleet status --group edge",
		Args:    cobra.NoArgs,
		RunE:    a.runPlay(plays.Status),
	})
}
