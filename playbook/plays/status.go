package plays

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/openyurt"
)

// A NodeStatus is what the cluster, and the host if it answers, say of a node.
type NodeStatus struct {
	Name    string
	Ready   bool
	Version string
	IP      string
	Pool    string
	// Autonomy is "forever", a duration, or empty.
	Autonomy string
	// Hub is "ready" or "down"; it is empty for a node without one, and a host that does not answer.
	Hub string
	// Logs tells whether kubectl logs and exec reach it. It is nil unless the node is listed and Ready.
	Logs *bool
}

// apiPatience bounds the wait for an API that may be down.
const apiPatience = 30 * time.Second

// Status looks at the selected hosts and their Nodes. An unhealthy host has the result Failed.
func Status(ctx context.Context, options Options) (Summary, error) {
	var unlisted []NodeStatus
	summary, err := run(options, func(f *fleet) error {
		if err := f.survey(ctx, where(f.hosts, func(h *machine) bool { return h.selected || h.IsMaster() })); err != nil {
			return err
		}
		f.cluster.ReadyTimeout = min(f.cluster.ReadyTimeout, apiPatience)
		err := f.findCluster(ctx)
		drift := f.driftFinder(ctx, err)
		f.connectEach(ctx, f.selected(), func(h *machine, _ error) {
			if object := h.Object(); object != nil && (!answers(h) || h.OwnsObject()) {
				if h.summary.Node = statusOf(object); h.summary.Node.Ready {
					h.summary.Node.Logs = new(f.cluster.API().ReachKubelet(ctx, h.Name) == nil)
				}
			}
			if answers(h) {
				h.summary.Result = playbook.OK
				if problem := errors.Join(f.examine(ctx, h, drift), judge(h)); problem != nil {
					h.fail("status", problem)
				}
			}
		})
		for _, object := range f.cluster.Nodes() {
			// A host whose name is not known may still be recognised by its address.
			if !slices.ContainsFunc(f.hosts, func(h *machine) bool {
				return h.Name == object.Name || (h.Name == "" && h.Host.Address == kube.InternalIP(object))
			}) && options.Selection.IsZero() {
				unlisted = append(unlisted, *statusOf(object))
			}
		}
		return err
	})
	summary.Unlisted = unlisted
	return summary, err
}

func statusOf(object *corev1.Node) *NodeStatus {
	return &NodeStatus{
		Name: object.Name, Ready: kube.IsReady(object), Version: object.Status.NodeInfo.KubeletVersion, IP: kube.InternalIP(object),
		Pool: object.Labels[kube.PoolLabel], Autonomy: openyurt.Autonomy(object),
	}
}

func judge(h *machine) error {
	switch {
	case h.Clash() != nil:
		return h.Clash()
	case h.CheckJournal() != nil:
		return h.CheckJournal()
	case h.Facts.Resetting:
		return errors.New("its reset was not finished")
	case h.ClusterID() == "":
		return errors.New("it has not joined")
	case h.Cluster.API() == nil:
		return errors.New("the cluster cannot be asked about it")
	case h.ClusterID() != h.Cluster.FoundID:
		return errors.New("it is a node of another cluster")
	case h.summary.Node == nil:
		return errors.New("its Node is missing")
	}
	var problems []error
	if !h.summary.Node.Ready {
		problems = append(problems, fmt.Errorf("its Node is not ready: %s", kube.NodeMessage(h.Object())))
	}
	if logs := h.summary.Node.Logs; logs != nil && !*logs && h.Cluster.Recorded().Raven != "" {
		problems = append(problems, errors.New("kubectl logs and exec do not reach it, although Raven is on"))
	}
	h.summary.Node.Hub = h.summary.Health.Hub
	return errors.Join(problems...)
}
