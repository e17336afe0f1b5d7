package decide

import (
	"errors"
	"fmt"
	"slices"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/denylist"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/kubeadm"
)

// Enforcers are the masters that a change of the denylist can reach. One that this run has reset is left out.
func Enforcers(s fleet.State) *denylist.Masters {
	var hosts []*node.Node
	for _, h := range s.Hosts.Masters().Answered() {
		if (h.IsMember() && s.Node(h.Name) != nil) || (h.Selected && !h.Ended) {
			hosts = append(hosts, h.Node)
		}
	}
	return denylist.Among(s.Cluster, hosts, s.Nodes)
}

// Revocable refuses a name that is a master's, or that nothing knows: a slip of the finger must not pass for a revocation.
func Revocable(s fleet.State, names []string) error {
	for _, name := range names {
		isListed := s.Hosts.Any(func(h *fleet.Host) bool { return h.Name == name })
		if !isListed && s.Node(name) == nil && !s.Cluster.Denylist().Has(name) && s.Relays.Box(name).Status == "" {
			return fleet.Refuse(hint.Add(fmt.Errorf("the cluster and the inventory have no node %q", name),
				"check the name with: yurtfleet status; if its Node is gone already, list it under cluster.revoked first"))
		}
	}
	return fleet.Refuse(refuseMasters(s, slices.Concat(names, s.Cluster.Revoked)))
}

// refuseMasters keeps the masters' own names out of their rule.
func refuseMasters(s fleet.State, revoked []string) error {
	for _, name := range revoked {
		object := s.Node(name)
		if (object != nil && kube.IsMaster(object)) || s.Hosts.Masters().Any(func(h *fleet.Host) bool { return h.Name == name }) ||
			slices.Contains(s.Cluster.RecordedDenylist().RemovedMasters, name) {
			return hint.Add(errors.New(name+" is a master, and cannot be revoked: it has the CA, with which it can make any key"),
				"if it is stolen, build a new cluster")
		}
	}
	return nil
}

// Revocation records the list, and gives the rule to one master after the other. Only then do their API servers restart, in turn.
func Revocation(s fleet.State) (plan Plan, _ error) {
	plan.Stages = []Stage{{Name: "record", Cluster: []cluster.Step{denylist.Record()}}}
	able := s.Hosts.Pending().Answered().Where(func(h *fleet.Host) bool { return denylist.CheckAble(h.Node) == nil })
	ruleWorks := func() error {
		if failed := able.Where(func(h *fleet.Host) bool { return h.Outcome.Step == denylist.Write().Name }); len(failed) > 0 {
			return fmt.Errorf("the other masters are left as they are, since the rule failed on %s", failed)
		}
		return nil
	}
	for _, h := range able {
		write := steps{kubeadm.Recover(nil), denylist.Write()}
		plan.Stages = append(plan.Stages, Stage{Name: "rule", Requires: ruleWorks, Hosts: fleet.Hosts{h}, Steps: always(write), Interim: true})
	}
	restart := Stage{Name: "watches", Requires: ruleWorks, Hosts: able, Steps: always(steps{denylist.EndWatches()})}
	return planOf(append(plan.Stages, restart)...)
}
