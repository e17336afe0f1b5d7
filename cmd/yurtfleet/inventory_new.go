package main

import (
	"context"
	"errors"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/inventory/writer"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

func newInventoryCommand(a *app) *cobra.Command {
	var file writer.File
	command := &cobra.Command{
		Use:   "new",
		Short: "Print a starter inventory, with comments",
		Example: "  yurtfleet inventory new --master 10.0.0.10 --edge 192.168.1.21,pi@192.168.1.22 > inventory.yaml\n" +
			"  yurtfleet inventory new --name shops --user ubuntu --master 10.0.0.10 --edge '10.1.0.[1:50]' --raven",
		Args: cobra.NoArgs,
		RunE: a.runAction(func(context.Context) (plays.Summary, error) {
			if len(file.Hosts.Master)+len(file.Hosts.Cloud)+len(file.Hosts.Edge) == 0 {
				err := hint.Add(errors.New("no host is given"), "name some, as in --master 10.0.0.10 --edge 192.168.1.21")
				return plays.Summary{}, plays.UsageError{Err: err}
			}
			text, err := file.Starter()
			if err == nil {
				err = checkDraft(text)
			}
			if err != nil {
				return plays.Summary{}, plays.UsageError{Err: err}
			}
			return plays.Summary{}, a.printInventory(text)
		}),
	}
	flags := command.Flags()
	for _, role := range []inventory.Role{inventory.Master, inventory.Cloud, inventory.Edge} {
		flags.Func(string(role), "a "+string(role)+" host, as [user@]`ADDRESS`[:port]; takes lists, and ranges such as 10.0.0.[1:9]", func(list string) error {
			addresses := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
			if len(addresses) == 0 {
				return errors.New("it is empty")
			}
			for _, address := range addresses {
				file.Add(role, writer.Host{Address: address})
			}
			return nil
		})
	}
	flags.StringVar(&file.Cluster.Name, "name", "", "the cluster's name")
	flags.StringVar(&file.Cluster.Kubernetes, "kubernetes-version", "", "an exact release (default: see yurtfleet version)")
	flags.StringVar(&file.Cluster.OpenYurt, "openyurt-version", "", "an exact release, or none for plain Kubernetes")
	flags.StringVar(&file.Cluster.Network.CNI, "cni", "", "flannel, bridge or none (default: flannel)")
	flags.BoolVar(&file.Cluster.Raven, "raven", false, "let kubectl logs and exec reach nodes behind NAT")
	flags.StringVar(&file.SSH.User, "user", "", "the login on all hosts (default: as in ssh_config)")
	flags.StringVar(&file.SSH.Key, "key", "", "the path of its private key (default: as in ssh_config, and the agent)")
	flags.StringVar(&file.SSH.Jump, "jump", "", "a jump host for all hosts, as for ssh -J")
	return command
}

// checkDraft validates a generated inventory as any command would.
func checkDraft(text string) error {
	inv, err := inventory.Parse(strings.NewReader(text), "the new inventory", ".")
	if err != nil {
		return err
	}
	return plays.Check(inv)
}
