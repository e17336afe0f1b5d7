package openyurt

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
)

const (
	conversionFailed  corev1.NodeConditionType = "YurtNodeConversionFailed"
	autonomyCondition corev1.NodeConditionType = "Autonomy"
	// fromPool lists the labels, annotations and taints that a Node has been given by its pool.
	fromPool = "nodepool.openyurt.io/previous-attributes"
)

func needsPoolLabels(n *node.Node) bool {
	object := n.Object()
	keptItsPermit := object != nil && object.Labels[cluster.PoolPermit] != "" && n.Cluster.Token() == nil // after a run that was killed
	return n.NeedsHub() && (keptItsPermit || !maps.Equal(poolLabelsOf(object), n.OpenYurtLabels()))
}

func poolLabelsOf(object *corev1.Node) labels.Set {
	found := labels.Set{}
	for _, key := range []string{kube.PoolLabel, kube.EdgeLabel} {
		if object != nil && object.Labels[key] != "" {
			found[key] = object.Labels[key]
		}
	}
	return found
}

// MoveToPool puts a converted node in its pool, and follows a change of that. A node that joins is in its pool from the start.
func MoveToPool() node.Step {
	var found labels.Set
	return node.Step{
		Name: "move-to-pool",
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(n.IsNode() && needsPoolLabels(n), "pool %s", n.Host.Pool)
		},
		Apply: func(ctx context.Context, n *node.Node) error {
			if found == nil {
				if found = poolLabelsOf(n.Object()); len(found) == 1 && found[kube.EdgeLabel] != "false" { // putting that back would set off a Job
					clear(found)
				}
			}
			return setPoolLabels(ctx, n, n.OpenYurtLabels())
		},
		Undo: func(ctx context.Context, n *node.Node) error {
			if n.Object() == nil || !n.WasNode() || maps.Equal(found, poolLabelsOf(n.Object())) {
				return nil
			}
			if err := setPoolLabels(ctx, n, found); err != nil || found[kube.EdgeLabel] == "true" || n.Cluster.Token() != nil {
				return err
			}
			if err := n.Cluster.API().Nodes.DropConditions(ctx, n.Name, autonomyCondition); err != nil {
				return err
			}
			return n.Cluster.API().RestoreTolerations(ctx, n.Name)
		},
	}
}

// setPoolLabels replaces OpenYurt's labels. Its webhook refuses a new value for the pool label, and anyone but the node a change to
// the edge label; and either label alone sets off a conversion Job. So both go, and both come back, each time in one write as the node.
func setPoolLabels(ctx context.Context, n *node.Node, set labels.Set) error {
	without, with := map[string]*string{}, map[string]*string{}
	for _, key := range poolLabelKeys() {
		without[key] = nil
	}
	for key, value := range set {
		with[key] = &value
	}
	return withConversionJobRemoved(ctx, n, func() error {
		return withPoolPermit(ctx, n, func() error {
			return n.AsNode(ctx, func(api *kube.Client) error {
				if err := api.Nodes.Label(ctx, n.Name, without); err != nil || len(with) == 0 {
					return err
				}
				return api.Nodes.Label(ctx, n.Name, with)
			})
		})
	})
}

// withPoolPermit lets the node past the policy on pools for as long as relabel takes. A token cannot give that permit.
func withPoolPermit(ctx context.Context, n *node.Node, relabel func() error) error {
	if n.Cluster.Token() != nil {
		return relabel()
	}
	nodes := n.Cluster.API().Nodes
	if err := nodes.Label(ctx, n.Name, map[string]*string{cluster.PoolPermit: new("true")}); err != nil {
		return err
	}
	err := relabel()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), n.Cluster.ReadyTimeout)
	defer cancel()
	return errors.Join(err, nodes.Label(ctx, n.Name, map[string]*string{cluster.PoolPermit: nil}))
}

// conversionJob finds yurt-manager's conversion Job for the node, and fails if it is running.
func conversionJob(ctx context.Context, n *node.Node) (kube.Workload, kube.JobState, error) {
	job := kube.Workload{Namespace: n.Cluster.Found.Manager.Namespace, Name: kube.ConversionJob(n.Name)}
	if n.Cluster.Token() != nil { // which may not look
		return job, kube.NoJob, nil
	}
	state, err := n.Cluster.API().JobState(ctx, job)
	if state == kube.JobRunning {
		err = hint.Addf(errors.New("yurt-manager is converting or reverting this node itself"),
			"wait for the Job %s/%s to end", job.Namespace, job.Name)
	}
	return job, state, err
}

// withConversionJobRemoved runs relabel and deletes a finished conversion Job, which would overrule the labels. One that succeeded would put
// its own labels back, and goes first. One that failed would be started anew while the labels disagree, and goes last.
func withConversionJobRemoved(ctx context.Context, n *node.Node, relabel func() error) error {
	job, state, err := conversionJob(ctx, n)
	if err != nil {
		return err
	}
	api := n.Cluster.API()
	if state == kube.JobSucceeded {
		if err := api.DeleteJob(ctx, job); err != nil {
			return err
		}
	}
	if err := relabel(); err != nil {
		return err
	}
	if state == kube.JobFailed {
		if err := api.DeleteJob(ctx, job); err != nil {
			return err
		}
	}
	if kube.Condition(n.Object(), conversionFailed).Status != corev1.ConditionTrue || n.Cluster.Token() != nil {
		return nil
	}
	if err := api.Nodes.Update(ctx, n.Name, func(object *corev1.Node) { object.Spec.Unschedulable = false }); err != nil { // that Job's cordon
		return err
	}
	return api.Nodes.DropConditions(ctx, n.Name, conversionFailed)
}

// LeavePool takes from the Node, and its pods, all that OpenYurt has put on them.
func LeavePool() node.Step {
	return node.Step{
		Name:        "leave-pool",
		ForwardOnly: true,
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(n.Object() != nil && (hasHub(n) || kube.IsConverted(n.Object())), "take OpenYurt's labels and autonomy away")
		},
		Apply: func(ctx context.Context, n *node.Node) error {
			if err := setPoolLabels(ctx, n, nil); err != nil {
				return err
			}
			api := n.Cluster.API()
			if err := api.Nodes.Update(ctx, n.Name, removeOpenYurtSettings); err != nil {
				return err
			}
			if err := api.Nodes.DropConditions(ctx, n.Name, autonomyCondition, conversionFailed); err != nil {
				return err
			}
			return api.RestoreTolerations(ctx, n.Name)
		},
	}
}

func removeOpenYurtSettings(object *corev1.Node) {
	var given struct {
		Labels, Annotations map[string]string
		Taints              []corev1.Taint
	}
	_ = json.Unmarshal([]byte(object.Annotations[fromPool]), &given) // unreadable means that nothing is known to be the pool's
	maps.DeleteFunc(object.Labels, func(key, _ string) bool { _, isGiven := given.Labels[key]; return isGiven })
	maps.DeleteFunc(object.Annotations, func(key, _ string) bool {
		_, isGiven := given.Annotations[key]
		return isGiven || key == fromPool || key == autonomyAnnotation || slices.Contains(olderAutonomyAnnotations(), key)
	})
	object.Spec.Taints = slices.DeleteFunc(object.Spec.Taints, func(t corev1.Taint) bool {
		return slices.ContainsFunc(given.Taints, func(g corev1.Taint) bool { return g.MatchTaint(&t) })
	})
}
