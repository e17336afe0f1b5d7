package main

import (
	"github.com/spf13/cobra"

	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

func verifyCommand(a *app) *cobra.Command {
	return a.withSelectionFlags(&cobra.Command{
		Use:     "verify",
		Short:   "Run a pod on each node, and check DNS, a Service, logs, exec and the hub's cache",
		Example: "  yurtfleet verify --group berlin",
		Args:    cobra.NoArgs,
		RunE:    a.runPlay(plays.Verify),
	})
}
