package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

func joinCommand(a *app) *cobra.Command {
	var token plays.Token
	var named inventory.Arguments
	command := a.withApplyFlags(&cobra.Command{
		Use:   "join [[USER@]HOST...]",
		Short: "Add the cloud and edge hosts to the running cluster",
		Example: "  yurtfleet join --host till-1\n" +
			"  yurtfleet join pi@192.168.1.21 --server 203.0.113.10:6443 --token TOKEN --discovery-token-ca-cert-hash sha256:HASH",
		RunE: func(command *cobra.Command, args []string) error {
			given := command.Flags().Changed
			byToken := given("server") || given("token") || given("discovery-token-ca-cert-hash") || token.SkipCAVerification
			switch {
			case len(args) > 0 && !byToken:
				return errors.New("hosts can be arguments only in a join by token; " +
					"otherwise list them in the inventory, and select them with --host")
			case len(args) == 0 && (given("node-type") || given("node-name") || given("pool")):
				return errors.New("--node-type, --node-name and --pool are for hosts that are given as arguments")
			case !byToken:
				return a.runPlay(plays.Join)(command, args)
			case len(args) > 0:
				named.Destinations, a.named = args, &named
				if !given("inventory") {
					a.inventoryPath = ""
				}
			}
			return a.runPlay(func(ctx context.Context, options plays.Options) (plays.Summary, error) {
				return plays.JoinByToken(ctx, options, token)
			})(command, args)
		},
	})
	flags := command.Flags()
	flags.StringVar(&token.Server, "server", "", "for a join by token: the API's address, as the hosts reach it")
	flags.StringVar(&token.Value, "token", "", "a bootstrap token, in place of a kubeconfig or SSH to a master")
	flags.StringSliceVar(&token.CAHashes, "discovery-token-ca-cert-hash", nil, "the hash of the cluster's CA, as sha256:HEX")
	flags.BoolVar(&token.SkipCAVerification, "discovery-token-unsafe-skip-ca-verification", false,
		"trust any CA that is signed with the token")
	flags.StringVar(&named.Role, "node-type", string(inventory.Edge), "for hosts given as arguments: edge or cloud")
	flags.StringVar(&named.Name, "node-name", "", "for one host given as an argument: its node's name (default: its host name)")
	flags.StringVar(&named.Pool, "pool", "", "for hosts given as arguments: a NodePool that exists (default: as --node-type)")
	return command
}
