package openyurt

import (
	"context"
	"errors"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

func hasHub(n *node.Node) bool { return n.HasOurHub() || n.HasForeignHub() }

// NeedsRevert reports whether anything of OpenYurt's may be on a worker, or on its Node.
func NeedsRevert(n *node.Node) bool {
	return n.IsNode() && !n.IsMaster() &&
		(hasHub(n) || isRouted(n.Facts.LiveKubeletFlags) || kube.IsConverted(n.Object()) || (!n.IsManaged() && n.Facts.HasState))
}

// CheckRevertible refuses a node that cannot be reverted in place, before the first change.
func CheckRevertible() node.Step {
	return node.Step{
		Name:    "check-revertible",
		Passive: true,
		Check:   func(*node.Node) playbook.Change { return playbook.Change{Summary: "check the node"} },
		Apply: func(ctx context.Context, n *node.Node) error {
			if n.Facts.HasHubPod || n.Facts.KubeletName == "" {
				return hint.Add(errors.New("its kubelet has no certificate of its own, or its hub is a pod, as with OpenYurt before 1.7"),
					"such a node cannot be reverted in place; run: yurtfleet reset --wipe-foreign, and join it again")
			}
			_, _, err := conversionJob(ctx, n)
			return err
		},
	}
}

// The steps whose entries in the journal are the hub's.
const (
	startHubStep          = "start-hub"
	routeKubeletStep      = "route-kubelet"
	unrouteKubeletStep    = "unroute-kubelet"
	routeSystemPodsStep   = "route-system-pods"
	restartContainersStep = "restart-containers"
	renewHubStep          = "renew-hub-certificate"
)

func releaseHub() script.Line {
	return script.ReleaseHub(startHubStep, routeKubeletStep, unrouteKubeletStep, routeSystemPodsStep, restartContainersStep, renewHubStep)
}

// RemoveHub removes yurthub and its cache. It runs last, once nothing uses the hub.
func RemoveHub() node.Step {
	return node.Step{
		Name:        "remove-hub",
		ForwardOnly: true,
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(hasHub(n), "remove yurthub and its cache")
		},
		Apply: func(ctx context.Context, n *node.Node) error {
			return n.ChangeWithoutUndo(ctx, releaseHub(), script.RemoveForeignHub()) // ours may have replaced theirs
		},
	}
}
