package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

func resetCommand(a *app) *cobra.Command {
	var reset plays.ResetOptions
	command := a.withRolloutFlags(&cobra.Command{
		Use:     "reset",
		Short:   "Take hosts out of the cluster, and undo what yurtfleet did to them",
		Example: "  yurtfleet reset --group edge\n  yurtfleet reset --all --yes\n  yurtfleet reset --host till-7 --forget-unreachable",
		Args:    cobra.NoArgs,
		RunE: a.runPlay(func(ctx context.Context, options plays.Options) (plays.Summary, error) {
			switch {
			case a.yes:
			case !a.hasTerminal():
				err := hint.Add(errors.New("reset destroys what runs on the hosts, and there is no terminal to ask on"),
					"add --yes")
				return plays.Summary{}, plays.UsageError{Err: err}
			default:
				var preview plays.ResetPreview
				reset.Preview = func(p plays.ResetPreview) { preview = p }
				reset.Confirm = func(hosts []string) error { return a.confirm(ctx, resetQuestion(hosts, preview)) }
			}
			return plays.Reset(ctx, options, reset)
		}),
	})
	flags := command.Flags()
	flags.BoolVar(&reset.All, "all", false, "every host; with a selection, allow the last master to go before its workers")
	flags.BoolVar(&reset.NoDrain, "no-drain", false, "stop pods without evicting them first")
	flags.BoolVar(&reset.WipeForeign, "wipe-foreign", false,
		"also reset hosts of another cluster, those that kubeadm or yurtadm set up, and those with a damaged journal")
	flags.BoolVar(&reset.KeepArtifacts, "keep-artifacts", false,
		"leave the binaries and images in yurtfleet's folder, so that the next join uploads nothing")
	flags.BoolVar(&reset.ForgetUnreachable, "forget-unreachable", false,
		"take a host that does not answer out of the cluster all the same")
	flags.BoolVar(&reset.Unenroll, "unenroll", false,
		"also remove the tunnels of hosts that call home, which nothing may reach afterwards, and the masters' relays")
	flags.StringSliceVar(&reset.Nodes, "node", nil,
		"remove this Node, which the inventory no longer lists; takes comma lists")
	return command
}
