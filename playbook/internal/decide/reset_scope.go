package decide

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/kubeadm"
)

// A ResetRequest says how far a reset may go. plays.ResetOptions describes each field.
type ResetRequest struct {
	All, NoDrain, WipeForeign, KeepArtifacts, ForgetUnreachable, Unenroll bool
	Nodes                                                                 []string
	// KnowsCluster is true for a restore, which has compared the masters' CA with its backup's.
	KnowsCluster bool
}

// A Scope is what a reset means for the cluster.
type Scope struct {
	// Teardown is true when no master stays, so that there is no cluster to spare.
	Teardown bool
	// MayStrandNodes is true for a teardown that is refused if any Node would be left.
	MayStrandNodes bool
	// Peer is a master that stays, if one does.
	Peer *kubeadm.Peer
	// NeedsAPI is false if the reset does without. Else Through are the masters that lead to it, and APIHint is for a failure to reach it.
	NeedsAPI bool
	Through  fleet.Hosts
	APIHint  string
	// ClusterID is the hash of the CA of a cluster that is taken apart without its API.
	ClusterID string
}

// ClusterName is what the cluster must be called. It is empty if whichever cluster the masters run is to go.
func (r ResetRequest) ClusterName(s fleet.State) string {
	if masters := s.Hosts.Masters(); r.WipeForeign && len(masters) > 0 && len(masters.Selected()) == len(masters) {
		return ""
	}
	return s.Cluster.Inventory.Cluster.Name
}

// Scope finds out whether a cluster stays, by the hosts' facts alone.
func (r ResetRequest) Scope(s fleet.State) (Scope, error) {
	members, err := r.members(s)
	leaves := func(h *fleet.Host) bool { return h.Selected && (h.HasJoined() || h.IsAdopted() || r.WipeForeign) }
	leaving, staying := members.Where(leaves), members.Where(func(h *fleet.Host) bool { return !leaves(h) })
	unknown := s.Hosts.Masters().Where(func(h *fleet.Host) bool { return !h.Selected && !h.HasFacts() })
	everyMasterGoes := len(s.Hosts.Masters()) > 0 && len(staying)+len(unknown) == 0
	switch {
	case errors.Is(err, fleet.ErrOtherCluster), errors.Is(err, fleet.ErrMixedClusters) && !r.WipeForeign:
		return Scope{}, err
	case r.All && everyMasterGoes: // which must work with a broken API, and with masters that do not answer
		return r.teardownOfAll(s, members), r.checkTeardown(s, members)
	case err != nil:
		return Scope{}, err
	case len(leaving) > 0 && len(staying) == 0 && len(unknown) > 0:
		return Scope{}, fmt.Errorf("%s cannot leave the cluster while no other master answers", leaving[0])
	case len(leaving) > 0 && len(staying) == 0:
		scope := Scope{Teardown: true, MayStrandNodes: true, NeedsAPI: true, Through: leaving, APIHint: "--all takes the cluster apart without asking it"}
		return scope, r.checkTeardown(s, leaving)
	case len(staying) == 0 && s.Cluster.Inventory.Cluster.Kubeconfig == "": // there is no cluster
		return Scope{}, r.checkTeardown(s, nil)
	}
	return Scope{Peer: peerAmong(staying), NeedsAPI: true, Through: staying}, nil
}

// members allows masters of several clusters if those that stay agree, and the others may be wiped.
func (r ResetRequest) members(s fleet.State) (fleet.Hosts, error) {
	members, err := s.Members()
	all := s.Hosts.Where((*fleet.Host).IsMember)
	staying := all.Where(func(h *fleet.Host) bool { return !h.Selected })
	if errors.Is(err, fleet.ErrMixedClusters) && r.WipeForeign && len(staying) > 0 {
		return all, staying.SameCluster()
	}
	return members, err
}

// teardownOfAll needs the API only to revert the nodes that something else has joined, and that stay.
func (r ResetRequest) teardownOfAll(s fleet.State, members fleet.Hosts) Scope {
	scope := Scope{Teardown: true, Through: members, APIHint: "--wipe-foreign does without the API, and wipes the nodes that were not adopted too"}
	if len(members) > 0 {
		scope.ClusterID = members[0].ClusterID()
		scope.NeedsAPI = s.Hosts.Selected().Answered().Any(func(h *fleet.Host) bool { return r.spares(h, scope.ClusterID) })
	}
	return scope
}

// spares reports whether the host stays a node of that cluster, as it was not we who joined it.
func (r ResetRequest) spares(h *fleet.Host, clusterID string) bool {
	isKnown := h.IsInheritedBy(clusterID) && (h.Cluster.Spec.Foreign || h.Facts.Journal.Exists)
	return isKnown && !r.WipeForeign && !h.IsAdopted() && !h.Facts.Resetting && h.Facts.Journal.Damage == ""
}

// checkTeardown compares the CAs of the hosts that are to go, as a teardown does not ask the API.
// A name alone may be that of two clusters, and an inventory need not give one.
func (r ResetRequest) checkTeardown(s fleet.State, members fleet.Hosts) error {
	const advice = "correct the addresses; or add --wipe-foreign to reset them all the same"
	unnamed := members.Where(func(h *fleet.Host) bool { return h.IsAdopted() && h.ClusterName() == "" })
	named := members.Where(func(h *fleet.Host) bool {
		return h.HasJoined() && h.ClusterName() != "" && h.ClusterName() != inventory.Cluster{}.WithDefaults().Name
	})
	workers := s.Hosts.Selected().Where(isJoinedWorker)
	hasCA := func(ca string) func(*fleet.Host) bool { return func(h *fleet.Host) bool { return h.JoinedID() == ca } }
	switch {
	case r.WipeForeign:
	case s.Cluster.Name != "" && len(unnamed) > 0:
		err := fmt.Errorf("%s was adopted without a name for its cluster, so nothing shows that it runs %s", unnamed[0], s.Cluster.Name)
		return fleet.Refuse(hint.Add(err, "if it does, record that with: yurtfleet adopt; or add --wipe-foreign"))
	case s.Cluster.Name == "" && len(named) > 0 && !r.KnowsCluster:
		err := fmt.Errorf("%s runs the cluster %s, and the inventory names none", named[0], named[0].ClusterName())
		return fleet.Refuse(hint.Add(err, "if that is the one to take apart, give it as cluster.name"))
	case len(workers) == 0:
	case len(members) > 0 && !workers.Any(hasCA(members[0].ClusterID())):
		return fleet.Refuse(hint.Add(fmt.Errorf("%s runs another cluster than that of %s", members[0], workers), advice))
	case len(members) == 0 && len(workers.Where(hasCA(workers[0].JoinedID()))) < len(workers):
		return fleet.Refuse(hint.Add(fmt.Errorf("%s are not all nodes of one cluster, and no master tells which is the inventory's", workers), advice))
	}
	return nil
}

// Check does the refusing that needs to know the cluster, if one was found.
func (r ResetRequest) Check(s fleet.State, scope Scope) error {
	selected, hasCluster := s.Hosts.Selected(), scope.NeedsAPI
	if scope.MayStrandNodes {
		going := append(selected.Answered().Names(), r.Nodes...)
		for _, h := range selected.Where(func(h *fleet.Host) bool { return r.ForgetUnreachable && !h.HasFacts() }) {
			if name, err := NodeNameOf(s, h); err == nil {
				going = append(going, name)
			}
		}
		if left := nodesBesides(s, going, kube.Exists); left != nil {
			return fleet.Refuse(lastMasterError(left))
		}
	}
	if inEtcd := selected.Masters().Where(MayBeInEtcd); scope.Peer == nil && !scope.Teardown && hasCluster && len(inEtcd) > 0 {
		return fmt.Errorf("%s cannot leave etcd while no other master answers", inEtcd[0])
	}
	for _, name := range r.Nodes {
		if s.Hosts.Any(func(h *fleet.Host) bool { return h.Name == name }) {
			return fleet.Refuse(hint.Addf(errors.New("the inventory lists "+name),
				"reset it with --host %s, and add --forget-unreachable if it is gone for good", name))
		}
	}
	if len(r.Nodes) > 0 && !hasCluster && !scope.Teardown && !r.Unenroll {
		return errors.New("no master runs a cluster, so there is no Node to remove")
	}
	return nil
}

// MayBeInEtcd reports whether a master has got as far as that, even if its join has not ended.
func MayBeInEtcd(h *fleet.Host) bool { return h.Facts.Journal.Marks.EtcdAddress != "" }

func lastMasterError(left []string) error {
	return hint.Add(fmt.Errorf("resetting the last master would strand %s", strings.Join(left, ", ")), "reset them first, or add --all")
}

// NodeNameOf names the Node of a host that cannot be asked. An address counts only if it can mean no other.
func NodeNameOf(s fleet.State, h *fleet.Host) (string, error) {
	if h.Name != "" || s.Cluster.Found.Version == "" { // then no API has answered
		return h.String(), nil
	}
	address := h.Host.Address
	matches := nodesBesides(s, nil, func(object *corev1.Node) bool { return kube.InternalIP(object) == address })
	sharing := s.Hosts.Where(func(other *fleet.Host) bool {
		return other.Host.Address == address || other.Host.NodeIP == address || slices.Contains(matches, other.Name)
	})
	if len(matches) != 1 || len(sharing) != 1 || kube.IsReady(s.Node(matches[0])) { // one that is Ready may well be another site's
		return "", hint.Add(errors.New("the host has no name in the inventory, and its address does not tell which Node it is"),
			"take it off the list, and name its Node with --node")
	}
	return matches[0], nil
}
