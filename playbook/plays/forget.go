package plays

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/kubeadm"
)

// checkUnlisted refuses to treat a host that the inventory has as if it were gone.
func (r *reset) checkUnlisted() error {
	for _, name := range r.Nodes {
		if slices.ContainsFunc(r.hosts, func(h *machine) bool { return h.Name == name }) {
			return UsageError{fmt.Errorf("the inventory lists %s\nhint: reset it with --host %[1]s, and add --forget-unreachable if it is gone for good", name)}
		}
	}
	if len(r.Nodes) > 0 && r.cluster.API() == nil && !r.teardown {
		return errors.New("no master runs a cluster, so there is no Node to remove")
	}
	return nil
}

// forgetUnlisted removes the Nodes that were named.
func (r *reset) forgetUnlisted(ctx context.Context) (summaries []HostSummary) {
	for _, name := range r.Nodes {
		summary := HostSummary{Name: name, Host: inventory.Host{Name: name}}
		if r.cluster.API() != nil {
			if object := r.cluster.API().Nodes.Get(name); object == nil {
				r.warn(summary.Host, "the cluster has no such Node")
			} else {
				summary.Host.Address, summary.Host.Pool = kube.InternalIP(object), object.Labels[kube.PoolLabel]
				summary.Host.Role = cluster.RoleOf(object)
			}
		}
		summary.Outcome = r.forget(ctx, name, !r.NoDrain)
		summary.Err = r.cluster.Secrets.Error(summary.Err)
		summaries = append(summaries, summary)
	}
	return summaries
}

// forgetUnreachable removes the Nodes of those hosts that did not answer, if it may.
func (r *reset) forgetUnreachable(ctx context.Context, hosts []*machine) {
	patience, cancel := context.WithTimeout(ctx, min(silenceShows, r.cluster.ReadyTimeout)) // for all together
	defer cancel()
	for _, h := range hosts {
		if !r.ForgetUnreachable || h.summary.Result != playbook.Unreachable {
			continue
		}
		name, err := r.nodeNameOf(h)
		if err == nil {
			err = r.awaitSilence(patience, name)
		}
		if err != nil {
			h.fail("delete-node", err)
		} else {
			h.summary.Outcome = r.forget(ctx, name, false)
		}
	}
}

// silenceShows is how long Kubernetes may take to call a dead host's Node not ready, with time to spare.
const silenceShows = 80 * time.Second

// awaitSilence asks the cluster too. A host whose Node stays Ready is alive, and only our way to it is broken.
func (r *reset) awaitSilence(ctx context.Context, name string) error {
	api := r.cluster.API()
	if api == nil || r.teardown || !kube.IsReady(api.Nodes.Get(name)) {
		return nil
	}
	r.emit(playbook.Event{Kind: playbook.Waiting, Target: name, Message: "the cluster to lose touch with it too"})
	if api.Nodes.Await(ctx, name, func(object *corev1.Node) bool { return !kube.IsReady(object) }) == nil {
		return nil
	}
	return fmt.Errorf("SSH does not reach the host, but its Node is Ready, so it is not forgotten\n"+
		"hint: mend the way to it; or take it out of the inventory, and have it drained and removed with: yurtfleet reset --node %s", name)
}

// nodeNameOf names the Node of a host that cannot be asked. An address counts only if it can mean no other.
func (r *reset) nodeNameOf(h *machine) (string, error) {
	if h.Name != "" || r.cluster.API() == nil {
		return h.String(), nil
	}
	var matches []string
	for _, object := range r.cluster.Nodes() {
		if kube.InternalIP(object) == h.Host.Address {
			matches = append(matches, object.Name)
		}
	}
	sharing := where(r.hosts, func(other *machine) bool {
		return other.Host.Address == h.Host.Address || other.Host.NodeIP == h.Host.Address || slices.Contains(matches, other.Name)
	})
	// A Node that is Ready may well be another site's.
	if len(matches) != 1 || len(sharing) != 1 || kube.IsReady(r.cluster.API().Nodes.Get(matches[0])) {
		return "", errors.New("the host has no name in the inventory, and its address does not tell which Node it is\nhint: take it off the list, and name its Node with --node")
	}
	return matches[0], nil
}

func (r *reset) forget(ctx context.Context, name string, evict bool) (outcome playbook.Outcome) {
	absent := cluster.Absent{Cluster: r.cluster, Name: name}
	track := playbook.Track[cluster.Absent]{Target: absent, ForwardOnly: true, Done: func(o playbook.Outcome) { outcome = o }}
	if r.cluster.API() != nil && !r.teardown { // else there is no cluster left to remember it
		var inEtcd bool
		if r.peer != nil && r.cluster.API().Nodes.Get(name) == nil { // a master's Node may have been deleted by hand
			var err error
			if inEtcd, err = r.peer.HasMember(ctx, name); err != nil {
				return playbook.Outcome{Result: playbook.Failed, Step: "leave-etcd", Err: err}
			}
		}
		track.Steps = kubeadm.ForgetSteps(r.peer, evict, inEtcd)
	}
	r.engine().Run(ctx, track)
	if outcome.Result == playbook.Changed || (outcome.Err == nil && r.teardown) {
		r.warn(absent, "the host itself was not cleaned; should it come back, reset it")
	}
	return outcome
}
