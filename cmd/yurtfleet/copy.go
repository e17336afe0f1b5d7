package main

import (
	"context"
	"errors"
	"io/fs"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

func copyCommand(a *app) *cobra.Command {
	var file plays.File
	command := a.withSelectionFlags(&cobra.Command{
		Use:     "copy [--sudo] [--mode MODE] SRC DST",
		Short:   "Put a file on the hosts; needs no cluster",
		Long:    "Put a file on the hosts. If DST is a folder or ends in /, the file keeps its name. An interrupted copy resumes.",
		Example: "  yurtfleet copy -g edge model.bin /srv/models/\n  yurtfleet copy --sudo --mode 0600 till.conf /etc/till.conf",
		Args:    cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			file.Source, file.Destination = args[0], args[1]
			a.quiet = true
			return a.runPlay(func(ctx context.Context, options plays.Options) (plays.Summary, error) {
				return plays.Copy(ctx, options, file)
			})(command, args)
		},
	})
	command.Flags().BoolVar(&file.Sudo, "sudo", false, "write it as root")
	command.Flags().Func("mode", "the file's `MODE` in octal (default: the source's)", func(text string) error {
		mode, err := parseMode(text)
		file.Mode = &mode
		return err
	})
	return command
}

func parseMode(text string) (fs.FileMode, error) {
	bits, err := strconv.ParseUint(text, 8, 12)
	if err != nil {
		return 0, errors.New("a mode is an octal number up to 7777, such as 0644")
	}
	mode := fs.FileMode(bits).Perm()
	for bit, flag := range map[uint64]fs.FileMode{0o4000: fs.ModeSetuid, 0o2000: fs.ModeSetgid, 0o1000: fs.ModeSticky} {
		if bits&bit != 0 {
			mode |= flag
		}
	}
	return mode, nil
}
