package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

// The backoff after a node's first failure, and the limit that it doubles up to.
const (
	initialBackoff = 10 * time.Second
	maxBackoff     = 10 * time.Minute
)

// A failure is a node's last error. The node is not retried until the backoff is over, or its inputs change.
type failure struct {
	err     error
	inputs  string
	backoff time.Duration
	due     time.Time
}

// A round is one reconciliation: a snapshot of the resource and the nodes, and the work that follows from it.
type round struct {
	*operator
	resource *YurtCluster
	nodes    []*corev1.Node
	secret   *corev1.Secret
}

// reconcile runs one round, and returns when to run the next if nothing changes (0 for never). It reads only caches
// unless there is work to do.
func (o *operator) reconcile(ctx context.Context) (again time.Duration, err error) {
	resource, err := o.watches.resource()
	if resource == nil {
		clear(o.failures)
		o.metrics.observe(Status{})
		return 0, err
	}
	r := round{operator: o, resource: resource, nodes: o.watches.nodes()}
	spec := resource.Spec
	if r.isDeleted() { // a deletion goes ahead even if the rest of the spec is invalid
		spec = Spec{SSH: spec.SSH}
	}
	if !o.wanted.holdsFor(spec, r.nodes) {
		if o.wanted, err = resolve(spec, r.nodes); err != nil {
			return 0, r.reportInvalid(ctx, "InvalidSpec", err)
		}
	}
	r.secret, err = o.watches.secret(spec.SSH.SecretName)
	if err != nil && (!r.isDeleted() || len(r.pending()) > 0) {
		return 0, r.reportInvalid(ctx, "InvalidSecret", err)
	}
	if !r.isDeleted() {
		if err := r.setFinalizer(ctx, true); err != nil {
			return 0, err
		}
	}
	due := slices.DeleteFunc(r.pending(), func(node *corev1.Node) bool { return !r.isDue(node) })
	if len(due) > 0 {
		if err := r.checkPolicy(ctx); err != nil {
			return 0, errors.Join(err, r.reportInvalid(ctx, "MissingPolicy", err))
		}
	}
	if err := r.updateStatus(ctx); err != nil {
		return 0, err
	}
	if len(due) > 0 {
		return time.Nanosecond, r.rollOut(ctx, r.nextDirection(due))
	}
	if r.isDeleted() && len(r.pending()) == 0 {
		return 0, r.finalize(ctx)
	}
	return r.nextRetry(), nil
}

func (r *round) isDeleted() bool { return r.resource.DeletionTimestamp != nil }

// pending lists the nodes to work on: those that match and are not up to date, and ours that no longer match.
func (r *round) pending() []*corev1.Node {
	return slices.DeleteFunc(r.managedNodes(), r.wanted.isUpToDate)
}

// managedNodes lists the nodes that match the spec, and the workers that carry the operator's stamp.
func (r *round) managedNodes() []*corev1.Node {
	return slices.DeleteFunc(slices.Clone(r.nodes), func(node *corev1.Node) bool {
		return !r.matches(node) && (node.Annotations[stampAnnotation] == "" || kube.IsMaster(node))
	})
}

func (r *round) matches(node *corev1.Node) bool {
	_, matches := r.wanted.hosts[node.Name]
	return matches
}

// isDue reports whether to work on the node now. A node that is not Ready waits, unless we have started on it: our own
// unfinished work may be why it is down.
func (r *round) isDue(node *corev1.Node) bool {
	failed, hasFailed := r.failureOf(node)
	return (kube.IsReady(node) || node.Annotations[stampAnnotation] == stampInProgress) && !isJoining(node) &&
		(!hasFailed || !time.Now().Before(failed.due))
}

// isJoining reports whether a command-line run is still joining the node.
func isJoining(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == "yurtfleet.io/joining" })
}

// retryInputs summarizes all that could fix a failure. When it changes, the node is retried at once.
func (r *round) retryInputs(node *corev1.Node) string {
	return fmt.Sprintln(r.resource.UID, r.resource.Generation, r.secret.ResourceVersion, node.UID, kube.InternalIP(node),
		kube.IsReady(node), r.matches(node))
}

func (r *round) failureOf(node *corev1.Node) (failure, bool) {
	failed, found := r.failures[node.Name]
	return failed, found && failed.inputs == r.retryInputs(node)
}

func (r *round) nextRetry() (next time.Duration) {
	for _, node := range r.pending() {
		if failed, found := r.failureOf(node); found && time.Until(failed.due) > 0 && (next == 0 || time.Until(failed.due) < next) {
			next = time.Until(failed.due)
		}
	}
	return next
}

// nextDirection keeps either the nodes to convert or those to revert. It goes by the node that has been due the
// longest, so that failures in one direction cannot hold up the other for ever.
func (r *round) nextDirection(due []*corev1.Node) []*corev1.Node {
	first := slices.MinFunc(due, func(a, b *corev1.Node) int { return r.failures[a.Name].due.Compare(r.failures[b.Name].due) })
	return slices.DeleteFunc(due, func(node *corev1.Node) bool { return r.matches(node) != r.matches(first) })
}

// finalize removes OpenYurt itself, unless nodes that were never ours still need it.
func (r *round) finalize(ctx context.Context) error {
	if !slices.Contains(r.resource.Finalizers, finalizer) {
		return nil
	}
	if i := slices.IndexFunc(r.nodes, kube.IsConverted); i >= 0 {
		r.event(corev1.EventTypeWarning, "OpenYurtStays", "the operator did not convert "+r.nodes[i].Name+", which still needs it")
		return r.setFinalizer(ctx, false)
	}
	_, err := r.runPlay(ctx, nil, func(options plays.Options) (plays.Summary, error) {
		return r.revert(ctx, options, plays.RevertOptions{All: true})
	})
	if apierrors.IsForbidden(err) { // as with --nodes-only
		r.event(corev1.EventTypeWarning, "OpenYurtStays",
			"the operator may not remove it, and yurtfleet revert --all does: "+err.Error())
	} else if err != nil {
		r.uninstallErr = err
		return errors.Join(err, r.updateStatus(ctx))
	}
	r.uninstallErr = nil
	return r.setFinalizer(ctx, false)
}
