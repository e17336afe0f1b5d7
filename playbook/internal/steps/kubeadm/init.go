package kubeadm

import (
	"context"
	"crypto/rand"
	"encoding/base64"

	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
	"github.com/yurtfleet/yurtfleet/templates"
)

// Init makes the host the first master of a new cluster, and opens the gate.
func Init(controlPlane *playbook.Gate) node.Step {
	return node.Step{
		Name:      "kubeadm-init",
		Reobserve: true,
		Opens:     controlPlane,
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(!n.HasJoined(), "start Kubernetes %s", n.Cluster.Spec.Kubernetes)
		},
		Apply: initCluster,
	}
}

func initCluster(ctx context.Context, n *node.Node) error {
	c := nodeConfig(n)
	c.Cluster = newClusterConfig(n.Cluster, tokenDescription(n))
	if err := run(ctx, n, c, newEncryptionKey(n.Cluster), script.RunKubeadm("init", "--skip-token-print")); err != nil {
		return err
	}
	if err := connectToNewAPI(ctx, n); err != nil {
		return err
	}
	if err := n.Cluster.Record(ctx); err != nil {
		return err
	}
	if err := n.Cluster.RecordControlPlane(ctx); err != nil {
		return err
	}
	if err := adoptProxyConfig(ctx, n.Cluster); err != nil {
		return err
	}
	return markJoined(ctx, n)
}

// connectToNewAPI connects to the API that kubeadm init has just started, and revokes init's bootstrap token.
func connectToNewAPI(ctx context.Context, n *node.Node) error {
	kubeconfig, err := n.ReadAdminKubeconfig(ctx)
	if err != nil {
		return err
	}
	dial := node.DialAny(node.APIServer{Master: n, Address: n.Cluster.Spec.AtPort(n.APIAddress())})
	if err := n.Cluster.Connect(ctx, cluster.Access{Kubeconfig: kubeconfig, Dial: dial, HasMasters: true}); err != nil {
		return err
	}
	revokeTokens(ctx, n)
	return nil
}

// newEncryptionKey makes the key for the cluster's Secrets, as a line of secretFile. Only the masters and backups ever have it.
func newEncryptionKey(c *cluster.Cluster) []byte {
	if !c.Spec.EncryptsSecrets {
		return nil
	}
	key := make([]byte, 32)
	rand.Read(key)
	encoded := base64.StdEncoding.EncodeToString(key)
	c.Secrets.Add(encoded)
	return secretFile(cluster.EncryptionFile, []byte(templates.Render("configs/encryption.yaml", encoded)))
}
