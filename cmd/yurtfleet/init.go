package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

func initCommand(a *app) *cobra.Command {
	var overrides inventory.Overrides
	command := a.withApplyFlags(&cobra.Command{
		Use:     "init",
		Short:   "Build the control plane, with its network and OpenYurt",
		Long:    "Build the control plane, with its network and OpenYurt. The flags beat the inventory.",
		Example: "  yurtfleet init --kubernetes-version 1.34.13 --pod-network-cidr 10.32.0.0/16",
		Args:    cobra.NoArgs,
		RunE: a.runPlay(func(ctx context.Context, options plays.Options) (plays.Summary, error) {
			if err := options.Inventory.Override(overrides); err != nil {
				return plays.Summary{}, plays.UsageError{Err: err}
			}
			return plays.Init(ctx, options)
		}),
	})
	flags := command.Flags()
	flags.StringVar(&overrides.AdvertiseAddress, "apiserver-advertise-address", "", "the API server's IP (default: the node's)")
	flags.IntVar(&overrides.BindPort, "apiserver-bind-port", 0, "the API server's port")
	flags.StringVar(&overrides.ImageRepository, "image-repository", "", "where Kubernetes' images come from")
	flags.StringVar(&overrides.Kubernetes, "kubernetes-version", "", "the version of Kubernetes")
	flags.StringVar(&overrides.OpenYurt, "openyurt-version", "", "the version of OpenYurt, or none for plain Kubernetes")
	flags.StringVar(&overrides.PodCIDR, "pod-network-cidr", "", "the range of pods' addresses")
	flags.StringVar(&overrides.ServiceCIDR, "service-cidr", "", "the range of Services' addresses")
	flags.StringSliceVar(&overrides.IgnorePreflightErrors, "ignore-preflight-errors", nil, "kubeadm's checks to ignore, or all")
	return command
}
