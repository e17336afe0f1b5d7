package kubeadm

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// tokenLife matters only if the token is not revoked.
func tokenLife(n *node.Node) time.Duration { return 15*time.Minute + 2*n.Cluster.ReadyTimeout }

// Join makes the host a worker.
func Join() node.Step {
	return node.Step{
		Name:      "kubeadm-join",
		Reobserve: true,
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(!n.HasJoined(), "join as %s", n.Host.Role)
		},
		Apply: func(ctx context.Context, n *node.Node) error { return join(ctx, n, nil) },
		Undo:  leaveCluster,
	}
}

func join(ctx context.Context, n *node.Node, secrets []byte) error {
	// A kubelet does not put its labels on a Node that is left from an earlier attempt.
	if err := deleteOwnNode(ctx, n); err != nil {
		return err
	}
	api := n.Cluster.API()
	discovery, err := clientcmd.Write(*api.Discovery("https://" + n.Cluster.Spec.APIEndpoint()))
	if err != nil {
		return err
	}
	c := nodeConfig(n)
	c.Discovery = discoveryPath
	if c.Token, err = tokenFor(ctx, n); err == nil {
		_, secretHalf, _ := strings.Cut(c.Token, ".")
		n.Cluster.Secrets.Add(secretHalf)
		err = run(ctx, n, c, append(secrets, secretFile(discoveryPath, discovery)...), script.RunKubeadm("join"))
	}
	if err == nil {
		err = markJoined(ctx, n)
	}
	revokeTokens(ctx, n)
	return err
}

func tokenFor(ctx context.Context, n *node.Node) (string, error) {
	if given := n.Cluster.Token(); given != nil {
		return given.Value, nil
	}
	return n.Cluster.API().MintToken(ctx, tokenDescription(n), tokenLife(n))
}

func deleteOwnNode(ctx context.Context, n *node.Node) error {
	if !n.OwnsObject() {
		return nil
	}
	if n.Cluster.Token() != nil {
		n.Warn("the cluster keeps its Node, as a token cannot delete one; an administrator can, with: kubectl delete node %s", n.Name)
		return nil
	}
	if err := n.Lock(ctx); err != nil { // the Node could be the work of a run that has taken over
		return err
	}
	return n.Cluster.API().Nodes.Delete(ctx, n.Name)
}

// Register restarts the kubelet if its Node was deleted, as a kubelet registers only when it starts.
func Register() node.Step {
	return node.Step{
		Name: "register-node",
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(n.IsNode() && n.Object() == nil, "the Node is missing")
		},
		Apply: func(ctx context.Context, n *node.Node) error {
			if err := n.Change(ctx, script.StartUnit(node.KubeletUnit, script.Restart)); err != nil {
				return err
			}
			return awaitNode(ctx, n)
		},
	}
}

func awaitNode(ctx context.Context, n *node.Node) error {
	err := n.Cluster.Within(ctx, "the kubelet to register its Node", func(ctx context.Context) error {
		return n.Cluster.API().Nodes.Await(ctx, n.Name, kube.Exists)
	})
	if err != nil {
		return fmt.Errorf("%w%s", err, n.UnitLog(ctx, node.KubeletUnit))
	}
	return nil
}
