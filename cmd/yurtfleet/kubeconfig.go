package main

import (
	"bytes"
	"context"
	"crypto/sha256"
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

// mergeKubeconfig adds our entries to kubectl's kubeconfig, replacing this cluster's earlier ones. It sets the current context
// only if there is none.
func (a *app) mergeKubeconfig(ours *clientcmdapi.Config) error {
	access := clientcmd.NewDefaultPathOptions()
	merged, err := access.GetStartingConfig()
	if err != nil {
		return err
	}
	if aside := setAside(merged, ours); aside != "" {
		a.printNotice("%s was another cluster, which is now named %s", ours.CurrentContext, aside)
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

// setAside renames the entries of another cluster that has our name, and returns the new one. Every unnamed cluster has the same.
func setAside(config, ours *clientcmdapi.Config) string {
	name := ours.CurrentContext
	theirs := config.Clusters[name]
	if theirs == nil || bytes.Equal(theirs.CertificateAuthorityData, ours.Clusters[name].CertificateAuthorityData) {
		return ""
	}
	aside := fmt.Sprintf("%s-%.4x", name, sha256.Sum256(append([]byte(theirs.Server), theirs.CertificateAuthorityData...)))
	config.Clusters[aside] = theirs.DeepCopy()
	if user := config.AuthInfos[name]; user != nil {
		config.AuthInfos[aside] = user.DeepCopy()
	}
	for _, context := range config.Contexts {
		if context.Cluster == name {
			context.Cluster = aside
		}
		if context.AuthInfo == name {
			context.AuthInfo = aside
		}
	}
	if context := config.Contexts[name]; context != nil {
		config.Contexts[aside] = context.DeepCopy()
	}
	if config.CurrentContext == name { // so that kubectl goes on talking to the same cluster
		config.CurrentContext = aside
	}
	return aside
}
