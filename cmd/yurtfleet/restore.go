package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

func restoreCommand(a *app) *cobra.Command {
	var restore plays.RestoreOptions
	command := &cobra.Command{
		Use:     "restore FILE",
		Short:   "Wipe all masters, and bring the cluster back as it was at a backup",
		Example: "  yurtfleet restore shops.tar\n  yurtfleet restore --identity ~/.ssh/id_ed25519 shops.tar.age",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.runPlay(func(ctx context.Context, options plays.Options) (plays.Summary, error) {
				restore.Path = args[0]
				switch {
				case a.yes:
				case !a.hasTerminal():
					err := hint.Add(errors.New("restore wipes the masters, and there is no terminal to ask on"),
						"add --yes")
					return plays.Summary{}, plays.UsageError{Err: err}
				default:
					restore.Confirm = func(masters []string, taken time.Time) error {
						return a.confirm(ctx, fmt.Sprintf("This wipes %s, and loses all that the cluster has stored since %s.\nRestore?",
							strings.Join(masters, ", "), taken.Format(time.RFC1123)))
					}
				}
				return plays.Restore(ctx, options, restore)
			})(command, args)
		},
	}
	command.Flags().StringArrayVar(&restore.Identities, "identity", nil,
		"open an encrypted backup with the private key of age or SSH in this `FILE`; can be repeated")
	a.addAllowUnreachableFlag(command)
	return command
}
