package operator

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yurtfleet/yurtfleet/internal/kube"
)

// messageLimit keeps the resource of a large fleet within what etcd stores.
const messageLimit = 500

func brief(err error) string { return fmt.Sprintf("%.*s", messageLimit, err) }

// report writes the status that the nodes show.
func (r *round) report(ctx context.Context) error {
	status := Status{Phase: Succeed}
	var converted int
	for _, node := range r.concerned() {
		condition := r.conditionOf(node)
		if failed, found := r.failureOf(node); found && condition.Status != metav1.ConditionTrue && status.FailureReason == "" {
			status.FailureReason, status.FailureMessage = condition.Reason, node.Name+": "+brief(failed.err)
		}
		if condition.Status == metav1.ConditionTrue {
			converted++
		} else {
			status.Phase = Converting
		}
		status.NodeConditions = append(status.NodeConditions, r.dated(condition))
	}
	status.Converted = fmt.Sprintf("%d/%d", converted, len(r.wanted.hosts))
	if r.isDeleted() {
		if status.Phase = Deleting; r.uninstallErr != nil {
			status.FailureReason, status.FailureMessage = "UninstallFailed", brief(r.uninstallErr)
		}
	}
	return r.setStatus(ctx, status)
}

func (r *round) conditionOf(node *corev1.Node) NodeCondition {
	condition, action := NodeCondition{Node: node.Name, Status: metav1.ConditionFalse}, "Revert"
	if r.matches(node) {
		action = "Convert"
	}
	switch failed, hasFailed := r.failureOf(node); {
	case r.wanted.isSettled(node):
		condition.Status, condition.Reason = metav1.ConditionTrue, "Converted"
	case hasFailed:
		condition.Reason, condition.Message = action+"Failed", brief(failed.err)
	case !kube.IsReady(node):
		condition.Reason, condition.Message = "NodeNotReady", "its turn comes when it is Ready"
	default:
		condition.Reason = action + "ing"
	}
	return condition
}

// dated keeps the time of a condition that has not changed.
func (r *round) dated(condition NodeCondition) NodeCondition {
	earlier := r.resource.Status.NodeConditions
	condition.LastTransitionTime = metav1.Now()
	if i := slices.IndexFunc(earlier, func(c NodeCondition) bool { return c.Node == condition.Node && c.Reason == condition.Reason }); i >= 0 {
		condition.LastTransitionTime = earlier[i].LastTransitionTime
	}
	return condition
}

// refuse says why nothing is being changed.
func (r *round) refuse(ctx context.Context, reason string, cause error) error {
	status := r.resource.Status
	if status.Phase = Invalid; r.isDeleted() {
		status.Phase = Deleting
	}
	if status.FailureMessage != brief(cause) {
		r.event(corev1.EventTypeWarning, reason, cause.Error())
	}
	status.FailureReason, status.FailureMessage = reason, brief(cause)
	return r.setStatus(ctx, status)
}

func (r *round) setStatus(ctx context.Context, status Status) error {
	status.ObservedGeneration = r.resource.Generation
	r.metrics.observe(status)
	if equality.Semantic.DeepEqual(status, r.resource.Status) {
		return nil
	}
	r.resource.Status = status
	return r.patchResource(ctx, []operation{{"add", "/status", status}}, "status")
}
