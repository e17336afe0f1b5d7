package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

// childGracePeriod is how long the user's program has to end after it is told to.
const childGracePeriod = 10 * time.Second

func tunnelCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "tunnel -- COMMAND...",
		Short:   "Run a local command with a KUBECONFIG that reaches the API through SSH",
		Example: "  yurtfleet tunnel -- kubectl get nodes",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, words []string) error {
			if _, err := exec.LookPath(words[0]); err != nil {
				return err
			}
			a.ownsScreen = true
			return a.runPlay(func(ctx context.Context, options plays.Options) (plays.Summary, error) {
				return plays.Summary{}, plays.Tunnel(ctx, options, func(kubeconfig *clientcmdapi.Config) error {
					return a.runWithKubeconfig(ctx, kubeconfig, words)
				})
			})(command, words)
		},
	}
}

func (a *app) runWithKubeconfig(ctx context.Context, kubeconfig *clientcmdapi.Config, words []string) error {
	dir, err := os.MkdirTemp("", "yurtfleet-tunnel-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "kubeconfig")
	if err := clientcmd.WriteToFile(*kubeconfig, path); err != nil {
		return err
	}
	child := exec.CommandContext(ctx, words[0], words[1:]...)
	child.Env = append(os.Environ(), clientcmd.RecommendedConfigPathEnvVar+"="+path)
	child.Stdin, child.Stdout, child.Stderr = a.stdin, a.stdout.Writer, a.stderr // the file itself, which may be a terminal
	child.Cancel, child.WaitDelay = func() error { return child.Process.Signal(syscall.SIGTERM) }, childGracePeriod
	err = child.Run()
	var exit *exec.ExitError
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err == nil:
		return childStatus(0) // no summary either: the output is the program's
	case errors.As(err, &exit) && exit.ExitCode() > 0:
		return childStatus(exit.ExitCode())
	}
	return err
}
