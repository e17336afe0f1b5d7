package main

import (
	"github.com/spf13/cobra"

	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

func adoptCommand(a *app) *cobra.Command {
	return a.withSelectionFlags(&cobra.Command{
		Use:     "adopt",
		Short:   "Take over nodes that something else has joined, restarting nothing",
		Example: "  yurtfleet inventory from-cluster > inventory.yaml\n  yurtfleet adopt",
		Args:    cobra.NoArgs,
		RunE:    a.runPlay(plays.Adopt),
	})
}
