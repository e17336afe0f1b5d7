//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func checkUsersData(t *testing.T, l *lab, bare snapshot) {
	defer l.edit(t)
	l.applyToEdge(t, 0, "files: [{path: /etc/till.conf, content: ours}, {path: /etc/untouched.conf, content: ours}]\n")
	l.sh(t, "edge-1", `echo theirs >/etc/till.conf
		ctr -n k8s.io images export /var/tmp/image.tar lab.invalid/busybox:1; ctr -n shop images import /var/tmp/image.tar; rm /var/tmp/image.tar
		ctr -n shop containers create lab.invalid/busybox:1 till`)
	before := l.holding(t, "master-1", "edge-1")

	worker := l.answer(t, "n", "reset", "--host", "edge-1")
	assert.Contains(t, worker, "hosts of the cluster lab:\n  edge-1\n")
	assert.Contains(t, worker, "edge-1: containerd goes, and with it your own containers: shop/till.\n")
	assert.Contains(t, worker, "edge-1: these files were edited on the host, and are set aside in /var/lib/yurtfleet-set-aside: /etc/till.conf.\n")
	assert.NotContains(t, worker, "etcd")
	master := l.answer(t, "n", "reset", "--group", "master", "--all")
	assert.Contains(t, master, "etcd and the CA are deleted: the cluster lab is gone")
	assert.Regexp(t, "stranded without a master: edge-1[,.]", master)
	assert.Equal(t, before, l.holding(t, "master-1", "edge-1"))

	assert.Contains(t, l.run(t, 0, "reset", "--host", "edge-1", "--yes", "--keep-artifacts").output, "shop/till")
	assert.Equal(t, "./etc/till.conf:theirs", l.sh(t, "edge-1", "cd /var/lib/yurtfleet-set-aside/*; grep -r '' .; rm -r /var/lib/yurtfleet-set-aside"))
	l.assertSnapshot(t, "edge-1", bare, artifactCache)
}

// checkLoginStays needs edge-1 to be bare, and leaves it joined.
func checkLoginStays(t *testing.T, l *lab) {
	defer l.edit(t)
	const keys, sudoers = "/etc/ssh/lab_authorized_keys", "/etc/sudoers.d/lab"
	retired, rule := l.sh(t, "edge-1", "cat "+keys), l.sh(t, "edge-1", "cat "+sudoers)
	fresh := l.onWorkstation(t, "ssh-keygen -q -t ed25519 -N '' -f fresh; cat fresh.pub")
	with := func(ssh string, authorized ...string) {
		l.edit(t, "name: edge-1,", "name: edge-1, "+ssh, "\nhosts:", fmt.Sprintf(`
files:
  - {path: %s, content: %q}
  - {path: /root/.ssh/authorized_keys, content: %q, mode: 600}
hooks:
  beforeJoin: {run: "true", undo: rm %s}
hosts:`, keys, strings.Join(authorized, "\n")+"\n", fresh+"\n", sudoers))
	}
	apply := []string{"apply", "--host", "edge-1"}

	with("", retired, fresh)
	l.run(t, 0, apply...)
	with("", fresh)
	assert.Equal(t, "rolled-back", l.run(t, 1, apply...).host("edge-1").Result, "the inventory still logs in with the retired key")
	with("ssh: {key: ./fresh},", fresh)
	l.run(t, 0, apply...)

	assert.Contains(t, l.run(t, 0, "reset", "--host", "edge-1", "--yes", "--keep-artifacts").output, "the login may depend on them: "+keys+`"`)
	assert.Equal(t, fresh+"\n"+rule, l.sh(t, "edge-1", "cat "+keys+" "+sudoers))
	l.sh(t, "edge-1", "test ! -e /root/.ssh/authorized_keys") // that login is not in use

	l.sh(t, "edge-1", "echo '"+retired+"' >"+keys)
	l.edit(t)
	l.run(t, 0, apply...)
}
