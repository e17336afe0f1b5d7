package main

import (
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/yurtfleet/yurtfleet/inventory"
)

func versionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version, and those that a new cluster gets by default",
		Example: "  yurtfleet version",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if err := a.checkFlags(); err != nil {
				return err
			}
			defaults := inventory.Cluster{}.WithDefaults()
			line := struct {
				Type       string `json:"type"`
				Version    string `json:"version"`
				Kubernetes string `json:"kubernetes"`
				OpenYurt   string `json:"openyurt"`
			}{"version", version(), defaults.Kubernetes, defaults.OpenYurt}
			return a.reporter().Print(fmt.Sprintf("yurtfleet %s (defaults: Kubernetes %s, OpenYurt %s)\n",
				line.Version, line.Kubernetes, line.OpenYurt), line)
		},
	}
}

// version is what the Go toolchain stamped from the module's tag or commit.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
