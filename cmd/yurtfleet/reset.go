package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

func resetCommand(a *app) *cobra.Command {
	var how plays.ResetOptions
	command := a.rolling(&cobra.Command{
		Use:     "reset",
		Short:   "Take hosts out of the cluster, and undo what yurtfleet did to them",
		Example: "  yurtfleet reset --group edge\n  yurtfleet reset --all --yes\n  yurtfleet reset --host till-7 --forget-unreachable",
		Args:    cobra.NoArgs,
		RunE: a.runs(func(ctx context.Context, options plays.Options) (plays.Summary, error) {
			switch {
			case a.yes:
			case !a.hasTerminal():
				return plays.Summary{}, plays.UsageError{Err: errors.New("reset destroys what runs on the hosts, and there is no terminal to ask on\nhint: add --yes")}
			default:
				var preview plays.ResetPreview
				how.Preview = func(p plays.ResetPreview) { preview = p }
				how.Confirm = func(hosts []string) error { return a.confirm(ctx, resetQuestion(hosts, preview)) }
			}
			return plays.Reset(ctx, options, how)
		}),
	})
	flags := command.Flags()
	flags.BoolVar(&how.All, "all", false, "every host; with a selection, allow the last master to go before its workers")
	flags.BoolVar(&how.NoDrain, "no-drain", false, "stop pods without evicting them first")
	flags.BoolVar(&how.WipeForeign, "wipe-foreign", false, "also reset hosts of another cluster, those that kubeadm or yurtadm set up, and those with a damaged journal")
	flags.BoolVar(&how.KeepArtifacts, "keep-artifacts", false, "leave the binaries and images in yurtfleet's folder, so that the next join uploads nothing")
	flags.BoolVar(&how.ForgetUnreachable, "forget-unreachable", false, "take a host that does not answer out of the cluster all the same")
	flags.StringSliceVar(&how.Nodes, "node", nil, "remove this Node, which the inventory no longer lists; takes comma lists")
	return command
}
