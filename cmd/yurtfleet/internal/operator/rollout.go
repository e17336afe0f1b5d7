package operator

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

// The least time between two updates of the status during a play. The status names every node, so a large fleet's is written less often.
const (
	statusInterval        = 5 * time.Second
	statusIntervalPerNode = 50 * time.Millisecond
)

// clusterTarget is the target of a play's events about the cluster itself.
const clusterTarget = "cluster"

var errOutdated = errors.New("the resource, the Secret or the Node has changed since the play began")

// A task is one node's part in a play.
type task struct {
	// node is as the round found it.
	node         *corev1.Node
	begun, ended atomic.Bool
}

// A result is how a task ended.
type result struct {
	node *corev1.Node
	err  error
}

// rollOut converts the nodes, or reverts them, in one play, which decides when each starts. Meanwhile it records the
// results and updates the status.
func (r *round) rollOut(ctx context.Context, nodes []*corev1.Node) error {
	results := make(chan result, len(nodes)) // so that the play never waits for us
	go func() {
		defer close(results)
		r.playNodes(ctx, nodes, results)
	}()
	ticker := time.NewTicker(max(statusInterval, time.Duration(len(r.nodes))*statusIntervalPerNode))
	defer ticker.Stop()
	var errs []error
	for {
		select {
		case result, more := <-results:
			if !more {
				return errors.Join(append(errs, context.Cause(ctx))...)
			}
			if ctx.Err() == nil {
				errs = append(errs, r.recordResult(ctx, result.node, result.err))
			}
		case <-ticker.C:
			r.nodes = r.watches.nodes()
			if err := r.updateStatus(ctx); err != nil && ctx.Err() == nil {
				r.log.ErrorContext(ctx, "the status is behind", "error", err)
			}
		}
	}
}

// playNodes runs the play, and sends at most one result for each node. It runs beside rollOut, and so must not use the
// round's nodes, status or failures.
func (r *round) playNodes(ctx context.Context, nodes []*corev1.Node, results chan<- result) {
	hosts, tasks := make([]inventory.Host, len(nodes)), map[string]*task{}
	for i, node := range nodes {
		hosts[i], tasks[node.Name] = r.hostOf(node), &task{node: node}
	}
	end := func(t *task, err error) {
		if !t.ended.Swap(true) && !r.isDropped(t) {
			results <- result{t.node, err}
		}
	}
	summary, runErr := r.runPlay(ctx, hosts, func(options plays.Options) (plays.Summary, error) {
		log := options.Events
		options.Events = func(e playbook.Event) {
			log(e)
			// Two kinds of node wait for the summary: a skipped one, for the play's error, and a namesake of the cluster.
			if t := tasks[e.Target]; t != nil && e.Kind == playbook.Finished && e.Result != playbook.Skipped && e.Target != clusterTarget {
				end(t, hostError(playbook.Outcome{Result: e.Result, Step: e.Step, Err: e.Err}, nil))
			}
		}
		options.BeforeChange = func(ctx context.Context, host string) error { return r.begin(ctx, tasks[host]) }
		if r.matches(nodes[0]) {
			return r.convert(ctx, options)
		}
		options.Selection.Hosts = []string{"*"}
		return r.revert(ctx, options, plays.RevertOptions{})
	})
	for i, node := range nodes {
		err := runErr
		if i < len(summary.Hosts) {
			err = hostError(summary.Hosts[i].Outcome, runErr)
		}
		end(tasks[node.Name], err)
	}
}

func (r *round) hostOf(node *corev1.Node) inventory.Host {
	if host, matches := r.wanted.hosts[node.Name]; matches {
		return host
	}
	return hostFor(node, r.wanted.defaultHost)
}

// begin admits a node to its first change, and stamps it, so that it is reverted if it stops matching meanwhile.
func (r *round) begin(ctx context.Context, t *task) error {
	switch {
	case t.begun.Load():
		return nil
	case r.isDropped(t):
		t.ended.Store(true) // with no result
		return errOutdated
	}
	if err := r.checkPolicy(ctx); err != nil {
		return err
	}
	if err := r.stamp(ctx, t.node.Name, stampInProgress); err != nil {
		return err
	}
	t.begun.Store(true)
	return nil
}

// isDropped reports whether the task is left to the next round: it has not begun, and what made it due has changed.
func (r *round) isDropped(t *task) bool {
	if t.begun.Load() {
		return false
	}
	secret, _ := r.watches.secret(r.secret.Name) // an invalid one has no version
	node := r.watches.node(t.node.Name)
	return !r.watches.isCurrent(r.resource) || secret.ResourceVersion != r.secret.ResourceVersion ||
		node == nil || node.UID != t.node.UID || isRelevantUpdate(t.node, node)
}

// hostError returns a host's error. For a host that was skipped because the run failed, that is the run's error.
func hostError(outcome playbook.Outcome, runErr error) error {
	switch {
	case outcome.Result == playbook.OK || outcome.Result == playbook.Changed:
		return nil
	case outcome.Err == nil || (outcome.Result == playbook.Skipped && runErr != nil):
		return errors.Join(runErr, errors.New("the node was skipped"))
	default:
		return fmt.Errorf("%s: %w", outcome.Step, outcome.Err)
	}
}

// recordResult records the result of a run for one node: its stamp, metrics, an event, and any backoff.
func (r *round) recordResult(ctx context.Context, node *corev1.Node, err error) error {
	host := r.hostOf(node)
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
