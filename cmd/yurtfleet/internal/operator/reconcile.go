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
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

// The pause after a node's first failure, and the longest that it doubles to.
const (
	firstPause   = 10 * time.Second
	longestPause = 10 * time.Minute
)

// A failure holds a node back until it is due, or until something changes that could mend it.
type failure struct {
	err           error
	circumstances string
	pause         time.Duration
	due           time.Time
}

// A round is one look at the resource and the nodes, and the work that follows from it.
type round struct {
	*operator
	resource *YurtCluster
	nodes    []*corev1.Node
	wanted   *wanted
	secret   *corev1.Secret
}

// reconcile reads only caches unless there is work, and says when to look again if nothing changes.
func (o *operator) reconcile(ctx context.Context) (again time.Duration, err error) {
	resource, err := o.watches.resource()
	if resource == nil {
		clear(o.failures)
		o.metrics.observe(Status{})
		return 0, err
	}
	r := round{operator: o, resource: resource, nodes: o.watches.nodes()}
	spec := resource.Spec
	if r.isDeleted() { // whatever else is wrong with it
		spec = Spec{SSH: spec.SSH}
	}
	if r.wanted, err = resolve(spec, r.nodes); err != nil {
		return 0, r.refuse(ctx, "InvalidSpec", err)
	}
	if r.secret, err = o.watches.secret(spec.SSH.SecretName); err != nil && (!r.isDeleted() || len(r.owed()) > 0) {
		return 0, r.refuse(ctx, "InvalidSecret", err)
	}
	if !r.isDeleted() {
		if err := r.setFinalizer(ctx, true); err != nil {
			return 0, err
		}
	}
	due := slices.DeleteFunc(r.owed(), func(node *corev1.Node) bool { return !r.isDue(node) })
	if len(due) > 0 {
		if err := r.checkPolicy(ctx); err != nil {
			return 0, errors.Join(err, r.refuse(ctx, "MissingPolicy", err))
		}
	}
	if err := r.report(ctx); err != nil {
		return 0, err
	}
	if len(due) > 0 {
		return time.Nanosecond, r.work(ctx, due)
	}
	if r.isDeleted() && len(r.owed()) == 0 {
		return 0, r.finalize(ctx)
	}
	return r.nextRetry(), nil
}

func (r *round) isDeleted() bool { return r.resource.DeletionTimestamp != nil }

// owed lists the nodes that match and are not converted yet, and those of ours that match no more.
func (r *round) owed() []*corev1.Node {
	return slices.DeleteFunc(r.concerned(), r.wanted.isSettled)
}

func (r *round) concerned() []*corev1.Node {
	return slices.DeleteFunc(slices.Clone(r.nodes), func(node *corev1.Node) bool {
		return !r.matches(node) && (node.Annotations[stampAnnotation] == "" || kube.IsMaster(node))
	})
}

func (r *round) matches(node *corev1.Node) bool {
	_, matches := r.wanted.hosts[node.Name]
	return matches
}

// isDue leaves a node that is offline until it is back. One that we have begun on may be down through our own half-done work.
func (r *round) isDue(node *corev1.Node) bool {
	failed, hasFailed := r.failureOf(node)
	return (kube.IsReady(node) || node.Annotations[stampAnnotation] == begun) && !isJoining(node) && (!hasFailed || !time.Now().Before(failed.due))
}

// isJoining tells whether a run of the command line is still at work on the node.
func isJoining(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == "yurtfleet.io/joining" })
}

func (r *round) circumstancesOf(node *corev1.Node) string {
	return fmt.Sprintln(r.resource.UID, r.resource.Generation, r.secret.ResourceVersion, node.UID, kube.InternalIP(node), kube.IsReady(node), r.matches(node))
}

func (r *round) failureOf(node *corev1.Node) (failure, bool) {
	failed, found := r.failures[node.Name]
	return failed, found && failed.circumstances == r.circumstancesOf(node)
}

func (r *round) nextRetry() (next time.Duration) {
	for _, node := range r.owed() {
		if failed, found := r.failureOf(node); found && time.Until(failed.due) > 0 && (next == 0 || time.Until(failed.due) < next) {
			next = time.Until(failed.due)
		}
	}
	return next
}

// work takes one batch, so that the status keeps up, and a change of the spec is soon heeded.
func (r *round) work(ctx context.Context, due []*corev1.Node) error {
	converts := r.matches(due[0])
	due = slices.DeleteFunc(due, func(node *corev1.Node) bool { return r.matches(node) != converts })
	due = due[:min(len(due), plays.DefaultConversionBatch)]
	hosts := make([]inventory.Host, len(due))
	for i, node := range due {
		if hosts[i] = r.wanted.hosts[node.Name]; !converts {
			hosts[i] = hostFor(node, r.wanted.plain)
		}
		if err := r.stamp(ctx, node.Name, begun); err != nil { // first, so that it is reverted should it stop matching meanwhile
			return err
		}
	}
	summary, runErr := r.play(ctx, hosts, func(options plays.Options) (plays.Summary, error) {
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
			errs = append(errs, r.stamp(ctx, node.Name, "")) // we never got in, and so owe it no revert
		}
		errs = append(errs, r.settle(ctx, node, hosts[i], errorOf(summary, i, runErr)))
	}
	return errors.Join(errs...)
}

// errorOf prefers the run's own error to that of a host which was only skipped for it.
func errorOf(summary plays.Summary, host int, runErr error) error {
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

// settle records how a run has ended for one node.
func (r *round) settle(ctx context.Context, node *corev1.Node, host inventory.Host, err error) error {
	action, stamp := "Revert", ""
	if r.matches(node) {
		action, stamp = "Convert", r.wanted.stamp(host)
	}
	if err == nil {
		if err := r.stamp(ctx, node.Name, stamp); err != nil {
			return err
		}
		if now := r.watches.node(node.Name); stamp != "" && now != nil && !r.wanted.isSettled(now) {
			err = fmt.Errorf("it has a yurthub that something else installed, and is not in the pool %s\nhint: exclude it, which reverts it, and then include it again", host.Pool)
		}
	}
	r.metrics.count(action, err)
	if err == nil {
		delete(r.failures, node.Name)
		r.event(corev1.EventTypeNormal, action+"ed", node.Name)
		return nil
	}
	pause := firstPause
	if earlier, found := r.failureOf(node); found {
		pause = min(2*earlier.pause, longestPause)
	}
	r.failures[node.Name] = failure{err: err, circumstances: r.circumstancesOf(node), pause: pause, due: time.Now().Add(pause)}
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
	_, err := r.play(ctx, nil, func(options plays.Options) (plays.Summary, error) {
		return plays.Revert(ctx, options, plays.RevertOptions{All: true})
	})
	if apierrors.IsForbidden(err) { // as with --nodes-only
		r.event(corev1.EventTypeWarning, "OpenYurtStays", "the operator may not remove it, and yurtfleet revert --all does: "+err.Error())
	} else if err != nil {
		r.uninstallErr = err
		return errors.Join(err, r.report(ctx))
	}
	r.uninstallErr = nil
	return r.setFinalizer(ctx, false)
}
