package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

func bundleCommand(a *app) *cobra.Command {
	return commandGroup("bundle", "Make and check bundles, for work without the internet",
		createBundleCommand(a), inspectBundleCommand(a), verifyBundleCommand(a))
}

func createBundleCommand(a *app) *cobra.Command {
	var bundle plays.Bundle
	return withArchFlag(&bundle, &cobra.Command{
		Use:     "create [PATH]",
		Short:   "Put all that the inventory needs in a folder or a .tar file (default: cluster.bundle, or else bundle.tar)",
		Example: "  yurtfleet bundle create shops.tar --arch amd64,arm64",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.runPlay(func(ctx context.Context, options plays.Options) (plays.Summary, error) {
				source := &options.Inventory.Cluster.Bundle
				bundle.Path = cmp.Or(append(args, *source, "bundle.tar")...)
				switch {
				case a.bundle != "" && len(args) == 0:
					err := hint.Add(errors.New("--bundle is where artifacts come from"),
						"give the new bundle's path as an argument")
					return plays.Summary{}, plays.UsageError{Err: err}
				case a.bundle == "" && (isMissing(*source) || isSameFile(*source, bundle.Path)):
					*source = ""
				}
				if err := plays.CreateBundle(ctx, options, bundle); err != nil {
					return plays.Summary{}, err
				}
				return plays.Summary{}, a.showBundle(bundle.Path, "written")
			})(command, args)
		},
	})
}

func inspectBundleCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "inspect [PATH]",
		Short:   "List what a bundle holds (default: cluster.bundle)",
		Example: "  yurtfleet bundle inspect shops.tar",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.runAction(func(context.Context) (plays.Summary, error) {
				path, _, err := a.findBundle(args, false)
				if err != nil {
					return plays.Summary{}, err
				}
				return plays.Summary{}, a.showBundle(path, "listed")
			})(command, args)
		},
	}
}

func verifyBundleCommand(a *app) *cobra.Command {
	var bundle plays.Bundle
	return withArchFlag(&bundle, &cobra.Command{
		Use:     "verify [PATH]",
		Short:   "Check a bundle's digests and, with -i or without PATH, that it has all that the inventory needs",
		Example: "  yurtfleet bundle verify shops.tar -i inventory.yaml",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.runAction(func(ctx context.Context) (_ plays.Summary, err error) {
				var inv *inventory.Inventory
				wantsInventory := command.Flags().Changed("inventory") || len(bundle.Arches) > 0
				if bundle.Path, inv, err = a.findBundle(args, wantsInventory); err != nil {
					return plays.Summary{}, err
				}
				if err := plays.VerifyBundle(ctx, inv, bundle); err != nil {
					return plays.Summary{}, err
				}
				return plays.Summary{}, a.showBundle(bundle.Path, "verified")
			})(command, args)
		},
	})
}

func withArchFlag(bundle *plays.Bundle, command *cobra.Command) *cobra.Command {
	command.Flags().StringSliceVar(&bundle.Arches, "arch", nil,
		"amd64, arm64 or both, besides those in the inventory (default: amd64 for hosts without an arch)")
	return command
}

// findBundle returns the bundle's path: the argument, --bundle, or the inventory's. It loads the inventory only for
// that, or if wantsInventory is set.
func (a *app) findBundle(args []string, wantsInventory bool) (path string, inv *inventory.Inventory, err error) {
	path = cmp.Or(append(args, a.bundle)...)
	if path != "" && !wantsInventory {
		return path, nil, nil
	}
	if inv, err = a.loadInventory(); err != nil {
		return "", nil, plays.UsageError{Err: err}
	}
	path = cmp.Or(path, inv.Cluster.Bundle)
	if path == "" {
		return "", nil, plays.UsageError{Err: hint.Add(errors.New("no bundle is named"),
			"give its path, or set cluster.bundle")}
	}
	return path, inv, nil
}

func (a *app) showBundle(path, result string) error {
	bundle, err := artifact.OpenBundle(path)
	if err == nil {
		a.reporter().Bundle(path, result, bundle.Artifacts())
	}
	return err
}
