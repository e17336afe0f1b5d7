package main

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

func kubeconfigCommand(a *app) *cobra.Command {
	var server string
	var merge bool
	command := &cobra.Command{
		Use:     "kubeconfig",
		Short:   "Print an administrator's kubeconfig",
		Example: "  yurtfleet kubeconfig > admin.conf\n  yurtfleet kubeconfig --merge --server https://203.0.113.10:6443",
		Args:    cobra.NoArgs,
		RunE: a.runPlay(func(ctx context.Context, options plays.Options) (plays.Summary, error) {
			address, err := serverURL(server)
			if err != nil {
				return plays.Summary{}, plays.UsageError{Err: err}
			}
			kubeconfig, err := plays.Kubeconfig(ctx, options, address)
			switch {
			case err != nil:
				return plays.Summary{}, err
			case merge:
				return plays.Summary{}, a.mergeKubeconfig(kubeconfig)
			}
			return plays.Summary{}, a.printKubeconfig(kubeconfig)
		}),
	}
	command.Flags().StringVar(&server, "server", "", "the API's address, as this machine reaches it")
	command.Flags().BoolVar(&merge, "merge", false, "add it to kubectl's own kubeconfig instead")
	return command
}

func serverURL(server string) (string, error) {
	if server == "" {
		return "", nil
	}
	if !strings.Contains(server, "://") {
		server = "https://" + server
	}
	if parsed, err := url.Parse(server); err != nil || parsed.Scheme != "https" || parsed.Hostname() == "" {
		return "", fmt.Errorf("--server is %q, and should look like https://203.0.113.10:6443", server)
	}
	return server, nil
}

func (a *app) printKubeconfig(kubeconfig *clientcmdapi.Config) error {
	content, err := clientcmd.Write(*kubeconfig)
	if err != nil {
		return err
	}
	return a.reporter().Print(string(content), document{Type: "kubeconfig", Kubeconfig: string(content)})
}

// mergeKubeconfig adds our entries to kubectl's kubeconfig, replacing any of the same name. It sets the current context
// only if there is none.
func (a *app) mergeKubeconfig(ours *clientcmdapi.Config) error {
	access := clientcmd.NewDefaultPathOptions()
	merged, err := access.GetStartingConfig()
	if err != nil {
		return err
	}
	maps.Copy(merged.Clusters, ours.Clusters)
	maps.Copy(merged.AuthInfos, ours.AuthInfos)
	maps.Copy(merged.Contexts, ours.Contexts)
	if merged.CurrentContext == "" {
		merged.CurrentContext = ours.CurrentContext
	}
	if err := clientcmd.ModifyConfig(access, *merged, false); err != nil {
		return err
	}
	a.printNotice("merged into %s; to use it: kubectl config use-context %s", access.GetDefaultFilename(), ours.CurrentContext)
	return nil
}
