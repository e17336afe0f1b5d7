package main

import (
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/yurtfleet/yurtfleet/cmd/yurtfleet/internal/operator"
	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

func operatorCommand(a *app) *cobra.Command {
	var options operator.Options
	command := &cobra.Command{
		Use:   "operator",
		Short: "Convert and revert nodes as the cluster's YurtCluster resource says, until stopped",
		Example: "  yurtfleet operator manifests --image registry.example.com/yurtfleet:1 | kubectl apply -f -\n" +
			"  yurtfleet operator --kubeconfig admin.conf",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if err := a.checkFlags(); err != nil {
				return err
			}
			if options.Kubeconfig != "" || os.Getenv("KUBERNETES_SERVICE_HOST") == "" {
				if options.Kubeconfig, err = kubeconfigPath(options.Kubeconfig); err != nil {
					return err
				}
			}
			options.ReadyTimeout = a.readyTimeout
			klog.SetSlogLogger(a.logger()) // the informers and the leader election log why they wait only through klog
			// The operator normally ends by being stopped, so only an error gets a summary.
			if err := operator.Run(command.Context(), options, a.logger()); err != nil {
				a.finish(command.Context(), plays.Summary{}, err)
			}
			return nil
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.Kubeconfig, "kubeconfig", "", "the cluster's kubeconfig (default: the pod's account, else kubectl's)")
	flags.StringVar(&options.Namespace, "namespace", operator.DefaultNamespace, "where its Lease and its Secret are")
	flags.StringVar(&options.Bundle, "bundle", "", "take yurthub and the charts from this bundle, and download nothing")
	flags.StringVar(&options.Listen, "listen", "", "serve /healthz, /readyz and /metrics at this address, as in :8080")
	command.AddCommand(manifestsCommand(a))
	return command
}

// logger returns the operator's logger, which omits empty attributes.
func (a *app) logger() *slog.Logger {
	options := &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if text := attr.Value.String(); text == "" || text == "<nil>" {
			return slog.Attr{}
		}
		return attr
	}}
	if a.output == "json" {
		return slog.New(slog.NewJSONHandler(a.stderr, options))
	}
	return slog.New(slog.NewTextHandler(a.stderr, options))
}

func manifestsCommand(a *app) *cobra.Command {
	var installation operator.Installation
	command := &cobra.Command{
		Use:     "manifests",
		Short:   "Print the YurtCluster definition, the admission policy, the roles and the Deployment",
		Example: "  yurtfleet operator manifests --image registry.example.com/yurtfleet:1 | kubectl apply -f -",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			text, err := operator.Manifests(installation)
			if err == nil {
				_, err = io.WriteString(a.stdout, text)
			}
			return err
		},
	}
	flags := command.Flags()
	flags.StringVar(&installation.Image, "image", operator.DefaultImage,
		"the image that make image built, wherever you have put it")
	flags.StringVar(&installation.Namespace, "namespace", operator.DefaultNamespace, "where it runs")
	flags.StringVar(&installation.Bundle, "bundle", "", "a bundle's folder on the masters, for a cluster that cannot download")
	flags.BoolVar(&installation.NodesOnly, "nodes-only", false, "without the right to install and remove OpenYurt itself")
	flags.BoolVar(&installation.NoDeployment, "no-deployment", false, "only what an operator on a workstation needs")
	return command
}
