package operator

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yurtfleet/yurtfleet/internal/kube"
)

// messageLimit caps each message, to keep a large fleet's resource within etcd's size limit.
const messageLimit = 500

func truncate(err error) string { return fmt.Sprintf("%.*s", messageLimit, err) }

// updateStatus computes the status from the nodes, and writes it.
func (r *round) updateStatus(ctx context.Context) error {
	status := Status{Phase: Succeed}
	var converted int
	earlier := map[string]NodeCondition{}
	for _, condition := range r.resource.Status.NodeConditions {
		earlier[condition.Node] = condition
	}
	for _, node := range r.managedNodes() {
		condition := r.conditionOf(node)
		if failed, found := r.failureOf(node); found && condition.Status != metav1.ConditionTrue && status.FailureReason == "" {
			status.FailureReason, status.FailureMessage = condition.Reason, node.Name+": "+truncate(failed.err)
		}
		if condition.Status == metav1.ConditionTrue {
			converted++
		} else {
			status.Phase = Converting
		}
		status.NodeConditions = append(status.NodeConditions, withTransitionTime(condition, earlier[node.Name]))
	}
	status.Converted = fmt.Sprintf("%d/%d", converted, len(r.wanted.hosts))
	if r.isDeleted() {
		status.Phase = Deleting
		if r.uninstallErr != nil {
			status.FailureReason, status.FailureMessage = "UninstallFailed", truncate(r.uninstallErr)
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
	case r.wanted.isUpToDate(node):
		condition.Status, condition.Reason = metav1.ConditionTrue, "Converted"
	case hasFailed:
		condition.Reason, condition.Message = action+"Failed", truncate(failed.err)
	case !kube.IsReady(node):
		condition.Reason, condition.Message = "NodeNotReady", "its turn comes when it is Ready"
	default:
		condition.Reason = action + "ing"
	}
	return condition
}

// withTransitionTime sets LastTransitionTime: to now, or to the earlier time if the reason has not changed.
func withTransitionTime(condition, earlier NodeCondition) NodeCondition {
	condition.LastTransitionTime = metav1.Now()
	if earlier.Reason == condition.Reason {
		condition.LastTransitionTime = earlier.LastTransitionTime
	}
	return condition
}

// reportInvalid records in the status, and as an event, why the operator changes nothing.
func (r *round) reportInvalid(ctx context.Context, reason string, cause error) error {
	status := r.resource.Status
	status.Phase = Invalid
	if r.isDeleted() {
		status.Phase = Deleting
	}
	if status.FailureMessage != truncate(cause) {
		r.event(corev1.EventTypeWarning, reason, cause.Error())
	}
	status.FailureReason, status.FailureMessage = reason, truncate(cause)
	return r.setStatus(ctx, status)
}

func (r *round) setStatus(ctx context.Context, status Status) error {
	status.ObservedGeneration = r.resource.Generation
	r.metrics.observe(status)
	if equality.Semantic.DeepEqual(status, r.resource.Status) {
		return nil
	}
	r.resource.Status = status
	return r.patchResource(ctx, []patchOperation{{"add", "/status", status}}, "status")
}
