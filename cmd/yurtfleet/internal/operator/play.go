package operator

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

// The keys of the SSH Secret. The private key is under Kubernetes' standard key.
const (
	knownHostsKey   = "known_hosts"
	passwordKey     = "password"
	sudoPasswordKey = "sudoPassword"
)

func checkSecret(secret *corev1.Secret) error {
	switch {
	case len(secret.Data[knownHostsKey]) == 0:
		return errors.New("it has no " + knownHostsKey + ", which must list each node's host key under the node's name")
	case len(secret.Data[corev1.SSHAuthPrivateKey])+len(secret.Data[passwordKey]) == 0:
		return errors.New("it has neither " + corev1.SSHAuthPrivateKey + " nor " + passwordKey)
	}
	return nil
}

// runPlay runs a play on the hosts. It logs in with the Secret alone, and ignores the machine's own ssh_config.
func (r *round) runPlay(ctx context.Context, hosts []inventory.Host, run func(plays.Options) (plays.Summary, error)) (plays.Summary, error) {
	folder, err := os.MkdirTemp("", "yurtfleet-operator-")
	if err != nil {
		return plays.Summary{}, err
	}
	defer os.RemoveAll(folder)
	config, knownHosts := filepath.Join(folder, "ssh_config"), filepath.Join(folder, knownHostsKey)
	const sshConfig = "IdentityAgent none\nIdentityFile none\nGlobalKnownHostsFile none\nStrictHostKeyChecking yes\n"
	if err := errors.Join(os.WriteFile(config, []byte(sshConfig), 0o600),
		os.WriteFile(knownHosts, r.secret.Data[knownHostsKey], 0o600)); err != nil {
		return plays.Summary{}, err
	}
	line := func(key string) inventory.Secret {
		return inventory.Secret(strings.TrimRight(string(r.secret.Data[key]), "\r\n"))
	}
	inv := &inventory.Inventory{Cluster: r.wanted.cluster}
	inv.Cluster.Kubeconfig, inv.Cluster.Bundle = r.Kubeconfig, r.Bundle
	for _, h := range hosts {
		h.SSH.Config, h.SSH.KnownHosts = config, knownHosts
		h.SSH.Key, h.SSH.Password, h.SSH.SudoPassword = inventory.Secret(r.secret.Data[corev1.SSHAuthPrivateKey]), line(passwordKey), line(sudoPasswordKey)
		inv.Hosts = append(inv.Hosts, h)
	}
	return run(plays.Options{Inventory: inv, Operator: true, ReadyTimeout: r.ReadyTimeout, Events: func(e playbook.Event) {
		switch e.Kind {
		case playbook.StepCurrent, playbook.StepDone, playbook.Selected, playbook.Uploading, playbook.Logged:
		default:
			r.log.InfoContext(ctx, string(e.Kind), "target", e.Target, "step", e.Step, "message", e.Message, "result", e.Result, "error", e.Err)
		}
	}})
}
