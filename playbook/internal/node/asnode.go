package node

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// AsNode makes requests in the node's name: by impersonation or, without the right to that, with the kubelet's own keys.
func (n *Node) AsNode(ctx context.Context, requests func(*kube.Client) error) error {
	if n.Cluster.Token() == nil && !n.Cluster.Operator {
		api, err := n.Cluster.API().Impersonating(n.Name)
		if err != nil {
			return err
		}
		if err := requests(api); !apierrors.IsForbidden(err) {
			return err
		}
	}
	keys, err := n.Query(ctx, script.KubeletKeys())
	if err != nil {
		return fmt.Errorf("read the kubelet's certificate: %w", err)
	}
	api, err := n.Cluster.API().WithKeys(keys)
	if err != nil {
		return err
	}
	return requests(api)
}

// WithAPI makes requests about the node that a bootstrap token may not, but the node itself may.
func (n *Node) WithAPI(ctx context.Context, requests func(*kube.Client) error) error {
	if n.Cluster.Token() != nil {
		return n.AsNode(ctx, requests)
	}
	return requests(n.Cluster.API())
}
