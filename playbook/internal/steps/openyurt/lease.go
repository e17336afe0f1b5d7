package openyurt

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
)

// TrimLease halves an edge node's Lease, which crosses the uplink twice in each heartbeat.
// It goes with each change to the hub, so that a run with nothing to do need not read the Leases.
func TrimLease() node.Step {
	return node.Step{
		Name: "trim-lease",
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(n.Host.Role == inventory.Edge && n.ChangeFor(hub(n)).Summary != "", "shorten its heartbeats")
		},
		Apply: func(ctx context.Context, n *node.Node) error {
			err := n.WithAPI(ctx, func(api *kube.Client) error { return api.TrimLease(ctx, n.Name) })
			if apierrors.IsForbidden(err) { // the node works all the same
				return nil
			}
			return err
		},
	}
}
