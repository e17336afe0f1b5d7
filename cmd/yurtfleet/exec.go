package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

func execCommand(a *app) *cobra.Command {
	var sudo bool
	command := a.selecting(&cobra.Command{
		Use:     "exec [--sudo] -- COMMAND...",
		Short:   "Run a shell command on the hosts; needs no cluster",
		Long:    "Run a shell command on the hosts. As with ssh, the words are joined with spaces and read by the host's sh.",
		Example: "  yurtfleet exec -g edge -- uptime\n  yurtfleet exec --sudo -- 'journalctl -u kubelet | tail'",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, words []string) error {
			return a.runs(func(ctx context.Context, options plays.Options) (plays.Summary, error) {
				return plays.Exec(ctx, options, plays.Command{Script: strings.Join(words, " "), Sudo: sudo, Done: a.reporter().Output})
			})(command, words)
		},
	})
	command.Flags().BoolVar(&sudo, "sudo", false, "run it as root")
	return command
}
