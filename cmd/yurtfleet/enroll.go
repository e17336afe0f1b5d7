package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/yurtfleet/yurtfleet/playbook/plays"
	"github.com/yurtfleet/yurtfleet/templates"
)

func enrollCommand(a *app) *cobra.Command {
	var enroll plays.EnrollOptions
	var cloudInit bool
	command := &cobra.Command{
		Use:     "enroll NAME",
		Short:   "Print a script that makes a host call home, to run once as root there",
		Example: "  yurtfleet enroll till-7 > till-7.sh\n  yurtfleet enroll till-7 --cloud-init --expires 720h > user-data",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, names []string) error {
			enroll.Name = names[0]
			return a.runPlay(func(ctx context.Context, options plays.Options) (plays.Summary, error) {
				script, err := plays.Enroll(ctx, options, enroll)
				if err != nil {
					return plays.Summary{}, err
				}
				if cloudInit {
					script = templates.Render("configs/cloud-init.yaml", script)
				}
				return plays.Summary{}, a.reporter().Print(script, document{Type: "enrollment", Script: script})
			})(command, names)
		},
	}
	flags := command.Flags()
	flags.BoolVar(&cloudInit, "cloud-init", false, "print it as user data for a first boot")
	flags.DurationVar(&enroll.Expires, "expires", plays.DefaultEnrollTime, "how long the script works")
	flags.BoolVar(&enroll.Replace, "replace", false, "shut out the box that is enrolled under this name, so that another can take its place")
	return command
}
