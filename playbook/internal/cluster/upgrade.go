package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
)

// maxKubeletSkew is how many minor releases a kubelet may be behind the API server.
const maxKubeletSkew = 3

// UpgradedTo returns the spec with the inventory's versions and switches.
// A new version takes along the components that go with it, unless they are pinned or newer already.
func (s Spec) UpgradedTo(asked inventory.Cluster) (Spec, error) {
	s = s.withSwitches(asked)
	from, to := s.Kubernetes, cmp.Or(asked.Kubernetes, s.Kubernetes)
	usual := artifact.Release{Kubernetes: to}.Resolved()
	if err := RefuseDowngrade("kubernetes", to, from); err != nil {
		return s, err
	}
	if artifact.MinorsBetween(from, to) > 1 {
		return s, hint.Add(fmt.Errorf("cluster.kubernetes is %s, but the cluster runs with %s, and no minor release can be skipped", to, from),
			"go up by one minor release at a time")
	}
	// Only a host knows which containerd it has, as a bundle's stands in for the recorded one.
	if asked.ContainerdVersion != "" && asked.ContainerdVersion != s.Containerd {
		s.Containerd, s.Runc = asked.ContainerdVersion, artifact.Newer(s.Runc, usual.Runc)
	}
	if to == from {
		return s, nil
	}
	etcd := cmp.Or(asked.Images.EtcdTag, artifact.Newer(s.EtcdTag, usual.EtcdTag))
	if err := checkEtcdUpgrade(s.EtcdTag, etcd); err != nil {
		return s, err
	}
	s.Kubernetes, s.EtcdTag, s.CNIPlugins = to, etcd, artifact.Newer(s.CNIPlugins, usual.CNI)
	s.CoreDNSTag = cmp.Or(asked.Images.CoreDNSTag, artifact.Newer(s.CoreDNSTag, usual.CoreDNSTag))
	return s, nil
}

// RefuseDowngrade fails if the version that the inventory asks for under key is older than the running one.
func RefuseDowngrade(key, asked, running string) error {
	if !artifact.IsOlder(asked, running) {
		return nil
	}
	return hint.Add(fmt.Errorf("cluster.%s is %s, but the cluster runs with %s, and cannot be downgraded", key, asked, running),
		"leave it out to keep what runs; only a restore goes back")
}

// CheckSkew fails if a kubelet would be too far behind the target version. It checks Nodes, so offline and unlisted hosts count too.
func CheckSkew(target string, nodes []*corev1.Node) error {
	var errs []error
	for _, object := range nodes {
		allowed := maxKubeletSkew
		if kube.IsMaster(object) {
			allowed = 1
		}
		if version := KubeletVersion(object); artifact.MinorsBetween(version, target) > allowed {
			errs = append(errs, fmt.Errorf("%s runs Kubernetes %s, which is too far behind %s", object.Name, version, target))
		}
	}
	if errs != nil {
		return hint.Add(errors.Join(errs...), "first apply the cluster's present version to these, or reset them")
	}
	return nil
}

// KubeletVersion is what a Node last reported, as X.Y.Z. It is empty for nil.
func KubeletVersion(object *corev1.Node) string {
	if object == nil {
		return ""
	}
	return kube.ReleaseOf(object.Status.NodeInfo.KubeletVersion)
}

// IsUpToDate reports whether a node is Ready with the cluster's Kubernetes, and so has the images that go with that.
func (c *Cluster) IsUpToDate(name string) bool {
	object := c.API().Nodes.Get(name)
	return KubeletVersion(object) == c.Spec.Kubernetes && kube.IsReady(object)
}

// MastersLag reports whether an upgrade of Kubernetes has begun, and some master does not have it yet.
func (c *Cluster) MastersLag() bool {
	return slices.ContainsFunc(c.Nodes(), func(object *corev1.Node) bool {
		return kube.IsMaster(object) && artifact.IsOlder(KubeletVersion(object), c.Recorded().Kubernetes)
	})
}

// UpgradesManager reports whether yurt-manager is ours, and older than it should be.
func (c *Cluster) UpgradesManager() bool {
	return !c.NewManager && artifact.IsOlder(c.Owned().OpenYurt, c.Spec.OpenYurt)
}

// Upgrades describes the changes that the masters must make first, and that the record does not have yet. It is empty if there are none.
func (c *Cluster) Upgrades() string {
	parts := c.NewVersions()
	if c.Recorded().Raven != c.Spec.Raven {
		parts = append(parts, "Raven "+onOrOff(c.Spec.Raven != ""))
	}
	return strings.Join(parts, ", ")
}

// NewVersions lists those of the Upgrades that cannot be undone.
func (c *Cluster) NewVersions() []string {
	var parts []string
	recorded := c.Recorded()
	if recorded.Kubernetes != c.Spec.Kubernetes {
		parts = append(parts, "Kubernetes "+c.Spec.Kubernetes)
	}
	if recorded.Containerd != c.Spec.Containerd {
		parts = append(parts, "containerd "+c.Spec.Containerd)
	}
	if c.UpgradesManager() {
		parts = append(parts, "OpenYurt "+c.Spec.OpenYurt)
	}
	return parts
}

// KeepRuntime returns refs with the containerd that we have installed on a host, if any, and the runc that goes with it.
// A foreign cluster has no record, so there a new default would otherwise upgrade the hosts that we have joined.
func (s Spec) KeepRuntime(refs []artifact.Ref, installed string) []artifact.Ref {
	if !s.Foreign {
		return refs
	}
	kept := artifact.Release{Containerd: cmp.Or(s.Containerd, installed)}
	if artifact.IsOlder(kept.Containerd, "2.3.0") {
		kept.Runc = "1.4.3" // the default for as long as 2.2 was
	}
	refs = slices.Clone(refs)
	for i, ref := range refs {
		for _, part := range kept.Runtime(ref.Arch) {
			if part.Kind == ref.Kind && part.Name == ref.Name {
				refs[i] = part
			}
		}
	}
	return refs
}
