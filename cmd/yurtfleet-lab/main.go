//go:build linux

// Command yurtfleet-lab boots throw-away hosts on this machine, for the demo, tests and CI jobs.
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/yurtfleet/yurtfleet/test/lab"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := rootCommand().ExecuteContext(ctx)
	interrupted := ctx.Err() != nil
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "yurtfleet-lab:", err)
		os.Exit(exitCode(err, interrupted))
	}
}

// exitCode follows the shell for a command that run cannot start.
func exitCode(err error, interrupted bool) int {
	var notStarted *exec.Error
	switch {
	case interrupted:
		return 130
	case !errors.As(err, &notStarted):
		return 1
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		return 127
	}
	return 126
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:               "yurtfleet-lab",
		Short:             "Throw-away Linux hosts on this machine, with real systemd and sshd",
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	dir := root.PersistentFlags().String("dir", "", "the lab's folder (required)")
	root.AddCommand(
		upCommand(dir),
		runCommand(dir),
		&cobra.Command{
			Use:   "console --dir D HOST -- COMMAND...",
			Short: "Run a command as root on a host, without the network",
			Args:  cobra.MinimumNArgs(2),
			RunE:  func(_ *cobra.Command, args []string) error { return lab.Console(*dir, args[0], args[1:]) },
		},
		hostCommand(dir, "cut", "Pull a host's network cable, or a site's uplink", lab.Cut),
		hostCommand(dir, "heal", "Plug a host's network cable, or a site's uplink, back in", lab.Heal),
		bundleCommand(),
		hostCommand(dir, "poweroff", "Cut a host's power, until a reboot", lab.PowerOff),
		hostCommand(dir, "reboot", "Cut a host's power and boot it again; its disk survives", lab.Reboot),
		&cobra.Command{
			Use:   "wipe --dir D HOST",
			Short: "Make a host blank, with a new host key, and boot it",
			Args:  cobra.ExactArgs(1),
			RunE: func(cmd *cobra.Command, args []string) error {
				return lab.Wipe(cmd.Context(), *dir, args[0], cmd.ErrOrStderr())
			},
		},
		&cobra.Command{
			Use:    lab.ServeCommand + " SITE",
			Short:  "Serve a folder as upstream's servers; up starts this",
			Hidden: true,
			Args:   cobra.ExactArgs(1),
			RunE:   func(cmd *cobra.Command, args []string) error { return lab.Serve(cmd.Context(), *dir, args[0]) },
		},
		&cobra.Command{
			Use:   "down --dir D",
			Short: "Stop the lab and remove its folder",
			Args:  cobra.NoArgs,
			RunE:  func(cmd *cobra.Command, _ []string) error { return lab.Down(cmd.Context(), *dir) },
		},
	)
	return root
}

func upCommand(dir *string) *cobra.Command {
	var options lab.Options
	cmd := &cobra.Command{
		Use:   "up --dir D",
		Short: "Boot bare hosts, and write an inventory, an ssh_config and a bundle for them",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Dir = *dir
			if options.Sites > 0 && !cmd.Flags().Changed("edge") {
				options.Edge *= options.Sites
			}
			return lab.Up(cmd.Context(), options, cmd.ErrOrStderr())
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&options.Masters, "masters", 1, "number of masters")
	flags.IntVar(&options.Cloud, "cloud", 1, "number of cloud hosts")
	flags.IntVar(&options.Edge, "edge", 2, "number of edge hosts; with --sites, the default is for each")
	flags.IntVar(&options.Sites, "sites", 0, "number of networks behind NAT, all with one subnet, to share the edge hosts out among")
	flags.BoolVar(&options.NoInbound, "no-inbound", false, "make the sites' routers let nothing in, and their hosts call home")
	flags.IntVar(&options.VMs, "vm", 0, "number of further edge hosts that are emulated machines, with Debian's kernel")
	flags.IntVar(&options.ARM, "arm", 0, "number of further edge hosts that are emulated arm64 machines; needs --defaults")
	flags.BoolVar(&options.VMMasters, "vm-masters", false, "make the masters emulated machines, which have cgroup v2")
	flags.StringSliceVar(&options.Profiles, "profile", nil, "ship the hosts like debian, ubuntu or redhat; HOST=PROFILE is for one host")
	flags.BoolVar(&options.Defaults, "defaults", false, "no bundle: yurtfleet downloads its default versions from servers inside the lab")
	withBundleFlags(cmd, &options)
	cmd.MarkFlagsMutuallyExclusive("defaults", "cni")
	cmd.MarkFlagsMutuallyExclusive("defaults", "upstream")
	return cmd
}

func runCommand(dir *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run --dir D -- COMMAND...",
		Short: "Run a command in the lab's workstation network",
		Args:  cobra.MinimumNArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return lab.Exec(*dir, args) },
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func hostCommand(dir *string, name, short string, act func(ctx context.Context, dir, host string) error) *cobra.Command {
	return &cobra.Command{
		Use:   name + " --dir D HOST",
		Short: short,
		Args:  cobra.ExactArgs(1),
		RunE:  func(cmd *cobra.Command, args []string) error { return act(cmd.Context(), *dir, args[0]) },
	}
}
