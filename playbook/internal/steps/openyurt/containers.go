package openyurt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// RestartContainers sends the containers of a converted node through the hub. Their pods stay.
func RestartContainers() node.Step {
	return node.Step{
		Name:        restartContainersStep,
		ForwardOnly: true,
		Check: func(n *node.Node) playbook.Change {
			if !needsRestarts(n) || !n.WasNode() {
				return playbook.Change{}
			}
			switch restarts(n) {
			case inventory.RestartNone:
				return playbook.Change{Summary: "note that none is to be restarted"}
			case inventory.RestartAll:
				return playbook.Change{Summary: "send all containers through the hub", Restarts: []string{"all containers"}}
			}
			return playbook.Change{Summary: "send the system's containers through the hub", Restarts: []string{"the containers of host-network DaemonSets"}}
		},
		Apply: func(ctx context.Context, n *node.Node) error {
			which := restarts(n)
			err := reroute(ctx, n, script.ThroughHub, func(pod *corev1.Pod) bool {
				return which == inventory.RestartAll || (which == inventory.RestartSystem && kube.IsHostDaemon(pod))
			})
			if err != nil {
				return err
			}
			return markRouted(ctx, n)
		},
	}
}

func restarts(n *node.Node) inventory.Restart {
	return cmp.Or(n.Cluster.Inventory.Cluster.RestartContainers, inventory.RestartSystem)
}

// ReleaseContainers restarts the containers that would lose the API once the hub is removed.
func ReleaseContainers() node.Step {
	return node.Step{
		Name:        "release-containers",
		ForwardOnly: true,
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(hasHub(n) || n.Touched(), "restart those that use the hub")
		},
		Apply: func(ctx context.Context, n *node.Node) error { return reroute(ctx, n, script.Direct, everyPod) },
	}
}

func everyPod(*corev1.Pod) bool { return true }

// reroute stops the chosen pods' containers that do not use the wanted route, and waits for the kubelet to replace them.
func reroute(ctx context.Context, n *node.Node, wanted script.Route, chosen func(*corev1.Pod) bool) error {
	var pods []corev1.Pod
	err := n.WithAPI(ctx, func(api *kube.Client) (err error) {
		pods, err = api.PodsOn(ctx, n.Name)
		return err
	})
	if err != nil {
		return err
	}
	unwanted := script.ThroughHub
	if wanted == script.ThroughHub {
		unwanted = script.Direct
	}
	var uids []string
	byUID := map[string]*corev1.Pod{}
	for i := range pods {
		if pod := &pods[i]; chosen(pod) {
			uid := cmp.Or(pod.Annotations[corev1.MirrorPodAnnotationKey], string(pod.UID)) // the runtime knows a static pod by its hash
			byUID[uid], uids = pod, append(uids, uid)
		}
	}
	output, err := n.Query(ctx, script.ContainersUsing(n.Runtime().Socket, unwanted, uids...))
	if err != nil {
		return fmt.Errorf("list the node's containers: %w", err)
	}
	var ids, spared []string
	var restarted []corev1.Pod
	var stops []script.Stop
	for line := range strings.Lines(string(output)) {
		uid, id, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch pod := byUID[uid]; {
		case pod == nil:
		case pod.Spec.RestartPolicy != corev1.RestartPolicyAlways:
			spared = append(spared, pod.Namespace+"/"+pod.Name)
		default:
			ids, restarted = append(ids, id), append(restarted, *pod)
			grace := *cmp.Or(pod.Spec.TerminationGracePeriodSeconds, new(int64(corev1.DefaultTerminationGracePeriodSeconds)))
			stops = append(stops, script.Stop{ID: id, Grace: time.Duration(grace) * time.Second})
		}
	}
	if spared != nil {
		n.Warn("these pods keep the API address that they started with, as a restart would end them: %s", strings.Join(slices.Compact(spared), ", "))
	}
	if ids == nil {
		return nil
	}
	if err := n.RunOnce(ctx, script.StopContainers(n.Runtime().Socket, stops...)); err != nil {
		return err
	}
	return awaitReplaced(ctx, n, restarted, ids)
}

func awaitReplaced(ctx context.Context, n *node.Node, pods []corev1.Pod, stopped []string) error {
	err := n.Cluster.Within(ctx, "the restarted pods to be ready again", func(ctx context.Context) error {
		return n.WithAPI(ctx, func(api *kube.Client) error { return api.AwaitReplaced(ctx, n.Name, pods, stopped) })
	})
	if err != nil {
		return fmt.Errorf("%w%s", err, n.Cluster.API().PodTroubleOn(ctx, n.Name, nil))
	}
	return nil
}
