package openyurt

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// A routeChange is a change of route for a kubelet that runs pods. Its state outlasts a retry, whose facts show the new route.
type routeChange struct {
	to    script.Route
	begun bool
	// starts are the kubelet's from before.
	starts []types.UID
}

// withAPICheck wraps apply with a wait for the restarted kubelet to reach the API, as its health check passes even without one.
func (t *routeChange) withAPICheck(apply func(context.Context, *node.Node) error) func(context.Context, *node.Node) error {
	return func(ctx context.Context, n *node.Node) (err error) {
		if !t.begun && n.WasNode() && n.Cluster.Token() == nil && isRouted(n.Facts.LiveKubeletFlags) != (t.to == script.ThroughHub) {
			if t.starts, err = n.Cluster.API().KubeletStarts(ctx, n.Name); err != nil {
				return err
			}
			t.begun = true
		}
		if err := apply(ctx, n); err != nil || !t.begun {
			return err
		}
		err = n.Cluster.Within(ctx, "the restarted kubelet to reach the API", func(ctx context.Context) error {
			return n.Cluster.API().AwaitKubeletStart(ctx, n.Name, t.starts)
		})
		if err != nil {
			return fmt.Errorf("%w%s", err, n.UnitLog(ctx, node.KubeletUnit))
		}
		return nil
	}
}
