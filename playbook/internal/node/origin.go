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

// Kind classifies the host by its last commit, so the rollback of an open transaction does not change the result.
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

// HasJoined reports whether we have joined the host to some cluster.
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

// IsInherited reports whether something else has made the host a node of this cluster.
func (n *Node) IsInherited() bool { return n.IsInheritedBy(n.Cluster.Found.ID) }

// IsInheritedBy is IsInherited for the cluster whose CA has that hash.
func (n *Node) IsInheritedBy(clusterID string) bool {
	return n.joinedByOthers() && n.Facts.CA == clusterID
}

// IsNode reports whether the host has joined, or is inherited.
func (n *Node) IsNode() bool { return n.HasJoined() || n.IsInherited() }

// WasNode reports whether the host was a node before the open transaction.
func (n *Node) WasNode() bool { return n.Facts.Journal.Committed.Cluster != "" || n.IsInherited() }

// IsAdopted reports whether an inherited node was put under our management. It stays true while a reset takes the journal away.
func (n *Node) IsAdopted() bool { return n.adopted }

// IsManaged reports whether the whole node is ours to manage. On an inherited one that was not adopted, only OpenYurt's part is.
func (n *Node) IsManaged() bool { return !n.IsInherited() || n.IsAdopted() }

// IsExpected reports whether we may work on a node that another tool has joined: in a cluster that we built, only once the user has asked for that.
func (n *Node) IsExpected() bool {
	return n.IsInherited() && (n.Cluster.Spec.Foreign || n.Cluster.AcceptsInherited || n.Facts.Journal.Exists)
}

// KeepsKubernetes reports whether this run installs, mends and upgrades the host's Kubernetes.
func (n *Node) KeepsKubernetes() bool { return n.Cluster.Kubernetes && !n.IsInherited() }

// IsOursToChange reports whether this run has any work on the host: it is managed, or needs a hub or images.
func (n *Node) IsOursToChange() bool {
	return n.IsManaged() || n.NeedsHub() || len(n.MissingImages()) > 0
}

// APIServer returns the ip:port of a master's API server, or "" on other hosts.
func (n *Node) APIServer() string {
	if n.joinedByOthers() {
		return n.Facts.APIServer
	}
	return n.Facts.Journal.Committed.APIServer
}

// HasOurHub reports whether we have installed yurthub, or begun to.
func (n *Node) HasOurHub() bool { return n.Facts.Journal.ClaimsPath(hubUnitFile) }

// HasForeignHub reports whether yurtadm or yurt-manager has installed yurthub.
func (n *Node) HasForeignHub() bool {
	return n.Facts.HasHubPod || (n.Facts.HasHubUnit && !n.HasOurHub())
}

// NeedsHub reports whether this run is to keep the node's kubelet behind a yurthub of ours.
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

// IsConverting reports whether a node that runs without a hub of ours is to get one.
func (n *Node) IsConverting() bool { return n.WasNode() && n.NeedsHub() && !n.HasOurHub() }

// NeedsReset reports whether a reset has anything of ours to undo or to finish.
func (n *Node) NeedsReset() bool { return n.Facts.Journal.Exists || n.Facts.Resetting }

// ForeignInstall finds a Kubernetes on the host that we did not install.
func (n *Node) ForeignInstall() (facts.Foreign, bool) { return n.Facts.ForeignInstall(n.Host.String()) }
