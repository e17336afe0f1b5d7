package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/inventory/schema"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

func inventoryCommand(a *app) *cobra.Command {
	return commandGroup("inventory", "Write inventories", newInventoryCommand(a), importCommand(a), fromClusterCommand(a),
		schemaCommand(a))
}

func (a *app) printInventory(text string) error {
	return a.reporter().Print(text, document{Type: "inventory", Inventory: text})
}

func schemaCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the inventory's JSON Schema, for editors",
		Example: "  yurtfleet inventory schema > inventory.schema.json",
		Args:    cobra.NoArgs,
		RunE: a.runAction(func(context.Context) (plays.Summary, error) {
			text, err := schema.JSON(inventory.Shape())
			if err != nil {
				return plays.Summary{}, err
			}
			return plays.Summary{}, a.reporter().Print(text, document{Type: "schema", Schema: text})
		}),
	}
}

func fromClusterCommand(a *app) *cobra.Command {
	var kubeconfig string
	command := &cobra.Command{
		Use:     "from-cluster",
		Short:   "Print an inventory for a cluster that runs",
		Example: "  yurtfleet inventory from-cluster --kubeconfig admin.conf > inventory.yaml",
		Args:    cobra.NoArgs,
		RunE: a.runAction(func(ctx context.Context) (plays.Summary, error) {
			path, err := kubeconfigPath(kubeconfig)
			if err != nil {
				return plays.Summary{}, plays.UsageError{Err: err}
			}
			text, err := plays.InventoryOf(ctx, path)
			if err != nil {
				return plays.Summary{}, err
			}
			return plays.Summary{}, a.printInventory(text)
		}),
	}
	command.Flags().StringVar(&kubeconfig, "kubeconfig", "", "the cluster's kubeconfig (default: kubectl's)")
	return command
}

// kubeconfigPath returns the given path, or else kubectl's, made absolute. It must be a single file, as an inventory
// can name only one.
func kubeconfigPath(given string) (string, error) {
	if given == "" {
		paths := clientcmd.NewDefaultClientConfigLoadingRules().GetLoadingPrecedence()
		if len(paths) != 1 {
			return "", hint.Add(errors.New("KUBECONFIG lists several files"), "choose one with --kubeconfig")
		}
		given = paths[0]
	}
	if _, err := os.Stat(given); err != nil {
		return "", hint.Add(err, "name the cluster's kubeconfig with --kubeconfig")
	}
	return filepath.Abs(given)
}
