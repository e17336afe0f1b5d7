//go:build linux && long

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// TestConversion gives OpenYurt to a plain cluster that yurtfleet has built, and takes it away again.
func TestConversion(t *testing.T) {
	l := newLab(t, "--cloud", "2")
	l.requireOpenYurt(t)
	first := []string{"master-1", "cloud-1", "edge-1"}
	const selectFirst = "--exclude=cloud-2,edge-2"
	bare := l.snapshots(t, "edge-1", "edge-2")
	var objects snapshot
	s := &steps{t: t}
	s.run("apply builds it plain", func(t *testing.T) {
		l.edit(t, "openyurt: 1.7.0", "openyurt: none")
		l.run(t, 0, "apply", selectFirst)
		l.startWeb(t, first[1:]...)
		l.await(t, "master-1", `test "$(`+kubectl+`-n kube-system get pods -l k8s-app=kube-dns -o name | wc -l)" = 2`)
		assert.Contains(t, l.kubectl(t, "-n kube-system get deployment coredns -o jsonpath={..nodeAffinity}"), "is-edge-worker")
		assert.NotContains(t, l.kubectl(t, "-n kube-system get pods -l k8s-app=kube-dns -o wide"), "edge-1")
		objects = l.objects(t)
	})
	s.run("apply converts it once the inventory names a version", func(t *testing.T) {
		l.edit(t)
		assert.Equal(t, all("changed", first...), l.run(t, 0, "apply", selectFirst).results())
		l.assertConverted(t, first[1:]...)
		l.checkPodNetwork(t, first[1:]...)
		assert.Equal(t, all("ok", first...), l.run(t, 0, "apply", selectFirst).results())
	})
	s.run("hosts join by token", func(t *testing.T) {
		l.edit(t, masterEntry, "")
		joined := l.run(t, 0, append([]string{"join", selectNew, "--server", "10.77.0.11:6443"}, l.tokenFlags(t)...)...)
		l.edit(t)
		assert.Equal(t, all("changed", newHosts()...), joined.results())
		l.assertConverted(t, newHosts()...)
		l.run(t, 0, "reset", selectNew, "--yes")
		l.assertSnapshot(t, "edge-2", bare["edge-2"])
	})
	s.run("revert --all makes it plain again", func(t *testing.T) {
		l.run(t, 0, "revert", "--all", selectFirst)
		l.assertPlain(t, first[1:]...)
		l.checkPodNetwork(t, first[1:]...)
		l.assertNoConversionJobs(t)
		l.assertObjects(t, objects, containing("bootstrap-token-"), containing("ConfigMap kube-public/cluster-info "), containing("ConfigMap kube-system/yurtfleet "))
		l.edit(t, "openyurt: 1.7.0", "openyurt: none")
		assert.Equal(t, all("ok", first...), l.run(t, 0, "apply", selectFirst).results())
	})
	s.run("reset restores a node that has been through both", func(t *testing.T) {
		l.run(t, 0, "reset", "--host", "edge-1", "--yes")
		l.assertSnapshot(t, "edge-1", bare["edge-1"])
	})
}
