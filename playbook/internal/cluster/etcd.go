package cluster

import (
	"fmt"
	"regexp"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/internal/hint"
)

// etcd 3.6 reads its members from a store that 3.5 did not always keep right.
const (
	// etcdFixesLearners is the first that corrects a promoted learner there. kubeadm adds each master as one.
	etcdFixesLearners = "3.5.24"
	// etcdFixesMembers is the first that also drops, from there, members that were removed.
	etcdFixesMembers = "3.5.26"

	etcdUpgradeHint = "etcd changes only along with Kubernetes, so first make an upgrade, if only by a patch release, in which cluster.images.etcdTag names such a 3.5"
)

// Kubernetes' own builds, whose tags end in a revision, have no etcdutl. Up to 3.5, etcdctl could do its work.
var etcdWithoutRestore = regexp.MustCompile(`^3\.6\.[0-4]-`)

// CheckRestorable refuses an etcd whose image has nothing to restore a snapshot with.
func (s Spec) CheckRestorable() error {
	if etcdWithoutRestore.MatchString(s.EtcdTag) {
		return fmt.Errorf("the image etcd:%s has no etcdutl, so yurtfleet cannot restore a backup of a cluster with it", s.EtcdTag)
	}
	return nil
}

// CheckNewEtcd refuses an etcd that a cluster should not be built with, or upgraded to.
func (s Spec) CheckNewEtcd() error {
	if err := s.CheckRestorable(); err != nil {
		return hint.Add(err, "leave cluster.images.etcdTag out, or name 3.6.5-0 or later")
	}
	return nil
}

// upgradesFrom35Before reports whether an upgrade to 3.6 starts from a 3.5 that is older than patch.
func upgradesFrom35Before(patch, from, to string) bool {
	return artifact.IsOlder(from, patch) && artifact.MinorsBetween("3.6", to) >= 0 && artifact.IsOlder(from, to)
}

func checkEtcdUpgrade(from, to string) error {
	if err := RefuseDowngrade("images.etcdTag", to, from); err != nil || to == from {
		return err
	}
	switch {
	case artifact.MinorsBetween(from, to) > 1:
		return hint.Add(fmt.Errorf("etcd would go from %s to %s, and no minor release can be skipped", from, to),
			"set cluster.images.etcdTag")
	case upgradesFrom35Before(etcdFixesLearners, from, to):
		return hint.Add(fmt.Errorf("etcd would go from %s to %s, which may not start unless the members have run %s or later", from, to, etcdFixesLearners),
			etcdUpgradeHint)
	}
	return Spec{EtcdTag: to}.CheckNewEtcd()
}

// EtcdWarnings names the risks that a running cluster's etcd has, or takes in this run.
func (c *Cluster) EtcdWarnings() (warnings []string) {
	if from, to := c.Recorded().EtcdTag, c.Spec.EtcdTag; upgradesFrom35Before(etcdFixesMembers, from, to) {
		warnings = append(warnings, fmt.Sprintf("etcd goes from %s to %s, which in rare cases brings back members that were removed; %s or later prevents that: %s",
			from, to, etcdFixesMembers, etcdUpgradeHint))
	}
	if err := c.Spec.CheckRestorable(); err != nil {
		warnings = append(warnings, err.Error()+"; leave cluster.images.etcdTag out at the next upgrade of Kubernetes")
	}
	return warnings
}
