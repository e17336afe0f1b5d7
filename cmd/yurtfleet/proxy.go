package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

func proxyCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "proxy NAME",
		Short:   "Connect standard input and output to the sshd of a host that calls home, as a ProxyCommand for ssh",
		Example: "  yurtfleet proxy -i ~/shops/inventory.yaml till-7",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, names []string) error {
			a.ownsScreen = true
			return a.runPlay(func(ctx context.Context, options plays.Options) (plays.Summary, error) {
				return plays.Summary{}, cmp.Or(plays.Proxy(ctx, options, names[0], a.stdin, a.stdout), error(childStatus(0)))
			})(command, names)
		},
	}
}
