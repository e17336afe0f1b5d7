package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

func backupCommand(a *app) *cobra.Command {
	var backup plays.BackupOptions
	command := &cobra.Command{
		Use:     "backup [FILE]",
		Short:   "Save a snapshot of etcd and the cluster's keys in a new file (default: backup-TIME.tar)",
		Example: "  yurtfleet backup shops.tar\n  yurtfleet backup --encrypt-to ~/.ssh/id_ed25519.pub shops.tar.age",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) (err error) {
			suffix := ".tar"
			if backup.EncryptTo != nil {
				suffix += ".age"
			}
			if backup.Path, err = outputPath(args, "backup", suffix); err != nil {
				return err
			}
			return a.runPlay(func(ctx context.Context, options plays.Options) (plays.Summary, error) {
				return plays.Backup(ctx, options, backup)
			})(command, args)
		},
	}
	command.Flags().BoolVar(&backup.BeforeUpgrade, "before-upgrade", false,
		"fetch the snapshot that the last upgrade began with")
	command.Flags().StringArrayVar(&backup.EncryptTo, "encrypt-to", nil,
		"encrypt it to this `RECIPIENT`: a public key of age or SSH, or a file of those; can be repeated")
	return command
}
