package node

import (
	"cmp"

	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
)

// The systemd units of yurthub and the kubelet. Upstream's tools use the same names and paths.
const (
	HubUnit     = "yurthub.service"
	KubeletUnit = "kubelet.service"
	hubUnitFile = "/etc/systemd/system/" + HubUnit
)

// A Kind says what a host is to the cluster, and so which steps it gets.
type Kind string

// The kinds of host.
const (
	KindNew       Kind = "new"       // no node yet, or one whose reset has begun
	KindOurs      Kind = "ours"      // a node that we have joined
	KindAdopted   Kind = "adopted"   // one that something else has joined, and that we now manage
	KindInherited Kind = "inherited" // the same, but only OpenYurt's part of it is ever ours
	KindForeign   Kind = "foreign"   // another cluster's or another installer's, which is not touched
)

// Kind goes by the last commit, so the rollback of an open transaction does not change it.
func (n *Node) Kind() Kind {
	_, installedByOthers := n.ForeignInstall()
	switch joined := n.Facts.Journal.Committed.Cluster; {
	case n.Facts.Resetting:
		return KindNew
	case joined != "" && joined == n.Cluster.Found.ID && cmp.Or(n.Facts.CA, joined) == joined:
		return KindOurs
	case n.IsInherited() && n.IsAdopted():
		return KindAdopted
	case n.IsExpected():
		return KindInherited
	case joined != "" || n.IsInherited() || installedByOthers:
		return KindForeign
	}
	return KindNew
}

// HasJoined tells whether kubeadm has made the host a node of some cluster, at our bidding.
func (n *Node) HasJoined() bool { return n.Facts.Journal.Marks.Cluster != "" }

// ClusterID is the hash of the CA of the cluster that the host is a node of, whoever made it one.
func (n *Node) ClusterID() string {
	if n.joinedByOthers() {
		return n.Facts.CA
	}
	return n.Facts.Journal.Committed.Cluster
}

func (n *Node) joinedByOthers() bool {
	return !n.HasJoined() && !n.Facts.Journal.ClaimsKubeadmFiles() && n.Facts.HasKubeletConf && n.Facts.CA != ""
}

// IsInherited tells whether something else has made the host a node of this cluster.
func (n *Node) IsInherited() bool { return n.IsInheritedBy(n.Cluster.Found.ID) }

// IsInheritedBy is IsInherited for the cluster whose CA has that hash.
func (n *Node) IsInheritedBy(clusterID string) bool {
	return n.joinedByOthers() && n.Facts.CA == clusterID
}

// IsNode tells whether the host has joined, or is inherited.
func (n *Node) IsNode() bool { return n.HasJoined() || n.IsInherited() }

// WasNode is IsNode, but for a join that is still under way.
func (n *Node) WasNode() bool { return n.Facts.Journal.Committed.Cluster != "" || n.IsInherited() }

// IsAdopted tells whether an inherited node was put under our management. It stays true while a reset takes the journal away.
func (n *Node) IsAdopted() bool { return n.adopted }

// IsManaged is false for an inherited node that was not adopted, on which only OpenYurt's part is ever ours.
func (n *Node) IsManaged() bool { return !n.IsInherited() || n.IsAdopted() }

// IsExpected reports whether we may work on a node that another tool has joined: in a cluster that we built, only once the user has asked for that.
func (n *Node) IsExpected() bool {
	return n.IsInherited() && (n.Cluster.Spec.Foreign || n.Cluster.AcceptsInherited || n.Facts.Journal.Exists)
}

// KeepsKubernetes reports whether this run installs, mends and upgrades the host's Kubernetes.
func (n *Node) KeepsKubernetes() bool { return n.Cluster.Kubernetes && !n.IsInherited() }

// IsOursToChange is false for an inherited node that this run has no business with.
func (n *Node) IsOursToChange() bool {
	return n.IsManaged() || n.NeedsHub() || len(n.MissingImages()) > 0
}

// APIServer is where a master's listens, as ip:port. It is empty on other hosts.
func (n *Node) APIServer() string {
	if n.joinedByOthers() {
		return n.Facts.APIServer
	}
	return n.Facts.Journal.Committed.APIServer
}

// HasOurHub tells whether we have installed yurthub, or begun to.
func (n *Node) HasOurHub() bool { return n.Facts.Journal.ClaimsPath(hubUnitFile) }

// HasForeignHub tells whether yurtadm or yurt-manager has.
func (n *Node) HasForeignHub() bool {
	return n.Facts.HasHubPod || (n.Facts.HasHubUnit && !n.HasOurHub())
}

// NeedsHub tells whether this run is to keep the node's kubelet behind a yurthub of ours.
func (n *Node) NeedsHub() bool {
	switch c := n.Cluster; {
	case n.IsMaster() || !c.Spec.HasOpenYurt() || c.LeavesNodesToOperator():
		return false
	case n.IsInherited() && n.HasForeignHub():
		return false
	default:
		return !n.WasNode() || n.HasOurHub() || c.HubsOnAllNodes
	}
}

// IsConverting tells whether a node that runs without a hub of ours is to get one.
func (n *Node) IsConverting() bool { return n.WasNode() && n.NeedsHub() && !n.HasOurHub() }

// NeedsReset tells whether a reset has anything of ours to undo or to finish.
func (n *Node) NeedsReset() bool { return n.Facts.Journal.Exists || n.Facts.Resetting }

// ForeignInstall finds a Kubernetes on the host that we did not install.
func (n *Node) ForeignInstall() (facts.Foreign, bool) { return n.Facts.ForeignInstall(n.Host.String()) }
