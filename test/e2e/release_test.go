//go:build linux && long

package e2e

import (
	"os/exec"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/test/released"
)

// TestReleasedCluster takes over what the first release has built and stored.
func TestReleasedCluster(t *testing.T) {
	l := newLab(t, "--edge", "1")
	l.requireOpenYurt(t)
	hosts := []string{"master-1", "cloud-1", "edge-1"}
	bare, release := l.snapshots(t, hosts...), buildRelease(t, released.First)
	asRelease := func(args ...string) *exec.Cmd {
		return l.command(t.Context(), "run", slices.Concat([]string{"--", release, "-i", l.inventory()}, args)...)
	}
	resetExactly := func(t *testing.T) {
		l.run(t, 0, "reset", "--all", "--yes")
		for _, host := range hosts {
			l.assertSnapshot(t, host, bare[host])
		}
	}
	l.keepEdit(t, "\nhosts:", "\nfiles: {path: /etc/motd, content: '{{.Name}} of {{.Cluster}}'}\nhooks: {beforeJoin: {run: touch /srv/made, undo: rm /srv/made}}\nhosts:")

	s := &steps{t: t}
	s.run("its cluster is reset exactly", func(t *testing.T) {
		succeed(t, asRelease("apply"))
		resetExactly(t)
	})
	s.run("its cluster is brought along, verified and reset exactly", func(t *testing.T) {
		succeed(t, asRelease("apply"))
		nodes := l.kubectl(t, "get nodes -o jsonpath={.items[*].metadata.uid}")
		assert.Equal(t, all("changed", hosts...), l.planned(t).results())
		assert.Equal(t, nodes, l.kubectl(t, "get nodes -o jsonpath={.items[*].metadata.uid}"))
		l.run(t, 0, "plan", "--exit-code")
		l.run(t, 0, "verify")
		output, _ := asRelease("apply").CombinedOutput() // it is to fail
		assert.Contains(t, string(output), "use a newer yurtfleet")
		resetExactly(t)
	})
	s.run("apply gives its cluster the denylist and the narrow role", func(t *testing.T) {
		succeed(t, asRelease("apply"))
		l.startTill(t, "edge-1")
		require.Regexp(t, "^200 ", l.copyKey(t, "edge-1").get(t, 1, "/api/v1/namespaces/default/configmaps"))
		l.run(t, 0, "apply")
		l.do(t, "reboot", "edge-1")
		l.await(t, "master-1", kubectl+"exec till -- true")
		checkConfigMaps(t, l, "edge-1")
		checkRemovedBox(t, l, "cloud-1")
		checkRevoke(t, l, "edge-1", 1)
		l.run(t, 0, "reset", "--all", "--yes")
	})
	s.run("its backup is restored", func(t *testing.T) {
		l.edit(t, regexp.MustCompile(`openyurt: \S+`).FindString(l.pristine), "openyurt: none")
		l.run(t, 0, "restore", released.Path(t, released.First, "backup.tar.gz"), "--yes")
		assert.Equal(t, "precious", l.kubectl(t, "get secret before -o jsonpath={.data.key} | base64 -d"))
		l.requireNodes(t, hosts...)
		l.run(t, 0, "plan", "--exit-code")
		key := l.copyKey(t, "edge-1")
		l.run(t, 0, "revoke", "edge-1")
		key.assertDenied(t, 1)
	})
}
