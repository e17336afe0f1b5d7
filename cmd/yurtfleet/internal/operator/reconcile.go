package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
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
	wanted   *wanted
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
	if r.wanted, err = resolve(spec, r.nodes); err != nil {
		return 0, r.reportInvalid(ctx, "InvalidSpec", err)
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
		return time.Nanosecond, r.runBatch(ctx, due)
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

// runBatch converts or reverts one batch of nodes. Stopping after one keeps the status current, and lets a change of
// the spec take effect soon.
func (r *round) runBatch(ctx context.Context, due []*corev1.Node) error {
	converts := r.matches(due[0])
	due = slices.DeleteFunc(due, func(node *corev1.Node) bool { return r.matches(node) != converts })
	due = due[:min(len(due), plays.DefaultConversionBatch)]
	hosts := make([]inventory.Host, len(due))
	for i, node := range due {
		hosts[i] = r.wanted.hosts[node.Name]
		if !converts {
			hosts[i] = hostFor(node, r.wanted.defaultHost)
		}
		// Stamp the node first, so that it is reverted if it stops matching meanwhile.
		if err := r.stamp(ctx, node.Name, stampInProgress); err != nil {
			return err
		}
	}
	summary, runErr := r.runPlay(ctx, hosts, func(options plays.Options) (plays.Summary, error) {
		if converts {
			return plays.Convert(ctx, options)
		}
		options.Selection.Hosts = []string{"*"}
		return plays.Revert(ctx, options, plays.RevertOptions{})
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var errs []error
	for i, node := range due {
		if i < len(summary.Hosts) && summary.Hosts[i].Step == playbook.ObserveStep && node.Annotations[stampAnnotation] == "" {
			errs = append(errs, r.stamp(ctx, node.Name, "")) // We never logged in, so there is nothing to revert.
		}
		errs = append(errs, r.recordResult(ctx, node, hosts[i], hostError(summary, i, runErr)))
	}
	return errors.Join(errs...)
}

// hostError returns a host's error. For a host that was skipped because the run failed, that is the run's error.
func hostError(summary plays.Summary, host int, runErr error) error {
	if host >= len(summary.Hosts) {
		return runErr
	}
	switch h := summary.Hosts[host]; {
	case h.Result == playbook.OK || h.Result == playbook.Changed:
		return nil
	case h.Err == nil || (h.Result == playbook.Skipped && runErr != nil):
		return errors.Join(runErr, errors.New("the node was skipped"))
	default:
		return fmt.Errorf("%s: %w", h.Step, h.Err)
	}
}

// recordResult records the result of a run for one node: its stamp, metrics, an event, and any backoff.
func (r *round) recordResult(ctx context.Context, node *corev1.Node, host inventory.Host, err error) error {
	action, stamp := "Revert", ""
	if r.matches(node) {
		action, stamp = "Convert", r.wanted.stamp(host)
	}
	if err == nil {
		if err := r.stamp(ctx, node.Name, stamp); err != nil {
			return err
		}
		if now := r.watches.node(node.Name); stamp != "" && now != nil && !r.wanted.isUpToDate(now) {
			err = hint.Add(fmt.Errorf("it has a yurthub that something else installed, and is not in the pool %s", host.Pool),
				"exclude it, which reverts it, and then include it again")
		}
	}
	r.metrics.count(action, err)
	if err == nil {
		delete(r.failures, node.Name)
		r.event(corev1.EventTypeNormal, action+"ed", node.Name)
		return nil
	}
	backoff := initialBackoff
	if earlier, found := r.failureOf(node); found {
		backoff = min(2*earlier.backoff, maxBackoff)
	}
	r.failures[node.Name] = failure{err: err, inputs: r.retryInputs(node), backoff: backoff, due: time.Now().Add(backoff)}
	r.event(corev1.EventTypeWarning, action+"Failed", node.Name+": "+err.Error())
	return nil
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
		return plays.Revert(ctx, options, plays.RevertOptions{All: true})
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
