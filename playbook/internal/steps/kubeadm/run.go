package kubeadm

import (
	"context"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/resource"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/denylist"
	"github.com/yurtfleet/yurtfleet/templates"
)

// kubeadm's input lives in memory, and only while it runs.
const (
	configPath    = "/run/yurtfleet/kubeadm.yaml"
	discoveryPath = "/run/yurtfleet/discovery.conf"
)

// secretFile is a line for the shell library's put_secrets.
func secretFile(path string, content []byte) []byte {
	return fmt.Appendf(nil, "%s %s\n", path, base64.StdEncoding.EncodeToString(content))
}

// run claims what kubeadm, the kubelet and the system pods will create, and runs kubeadm.
func run(ctx context.Context, n *node.Node, c config, secrets []byte, kubeadm ...script.Line) error {
	lines := claims(n)
	if c.Cluster == nil {
		lines = append(lines, preferLiveMaster(n)...)
	}
	if n.IsMaster() {
		lines = append(lines, script.Mark(string(facts.MarkEtcdAddress), n.APIAddress()))
		for _, file := range denylist.Files(n) {
			secrets = append(secrets, secretFile(file.Path, []byte(file.Content))...)
		}
	}
	// kubeadm makes none on a worker, whose kubelet would then log an error every second.
	lines = append(lines, script.MakeFolder(manifestFolder), script.ClaimStart(node.KubeletUnit))
	return n.ChangeWithSecrets(ctx, append(secrets, c.file()...), append(lines, kubeadm...)...)
}

func preferLiveMaster(n *node.Node) []script.Line {
	if spec := n.Cluster.Spec; spec.Endpoint == "" && len(n.Cluster.Masters) > 1 {
		var own string
		if n.IsMaster() {
			own = n.APIAddress()
		}
		return []script.Line{script.PreferLiveMaster(spec.BindPort, own)}
	}
	return nil
}

func (c config) file() []byte {
	return secretFile(configPath, []byte(templates.Render("configs/kubeadm.yaml", c)))
}

// markJoined waits for the Node, and records what the host is now bound to.
func markJoined(ctx context.Context, n *node.Node) error {
	if err := awaitNode(ctx, n); err != nil {
		return err
	}
	address, _ := n.Address() // preflight found it
	marks := resource.Group{
		resource.Mark{Key: facts.MarkCluster, Value: n.Cluster.ID()},
		resource.Mark{Key: facts.MarkIP, Value: n.IP()},
		resource.Mark{Key: facts.MarkInterface, Value: address.Interface},
		resource.Mark{Key: facts.MarkCRISocket, Value: n.Runtime().Socket},
		n.VersionMark(facts.MarkKubeadm),
	}
	if n.IsMaster() {
		marks = append(marks,
			settingsMarks(n.Cluster.RecordedControlPlane()),
			resource.Mark{Key: facts.MarkAPIServer, Value: n.Cluster.Spec.AtPort(n.APIAddress())},
			resource.Mark{Key: facts.MarkPublicAddress, Value: n.Host.PublicAddress})
	}
	marks = append(marks, resource.SaveReferences(generatedFiles(n)))
	if n.NeedsHub() { // until route-kubelet, or it would start pods that must then be restarted behind the hub
		return n.Converge(ctx, resource.Prepared{By: script.StopUnit(node.KubeletUnit), Resource: marks})
	}
	return n.Converge(ctx, marks)
}

func tokenDescription(n *node.Node) string { return "yurtfleet: for " + n.Name }

// revokeTokens deletes the node's bootstrap tokens, even when the run has been interrupted. They expire by themselves, so a failure is only a warning.
func revokeTokens(ctx context.Context, n *node.Node) {
	if n.Cluster.Token() != nil { // that one is the user's
		return
	}
	const timeout = 30 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	if err := n.Cluster.API().RevokeTokens(ctx, tokenDescription(n)); err != nil {
		n.Warn("its bootstrap token could not be deleted, and stays until it expires, within %s: %s", tokenLife(n), err)
	}
}
