//go:build linux

package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// checkMasters grows plain Kubernetes from one master to three, and shrinks it again.
func checkMasters(t *testing.T) {
	l := newLab(t, "--masters", "3", "--cloud", "0", "--edge", "1")
	l.keepEdit(t, regexp.MustCompile(`openyurt: \S+`).FindString(l.pristine), "")

	s := &steps{t: t}
	s.run("join needs a cluster", func(t *testing.T) {
		assert.Contains(t, l.run(t, 1, "join").summary.Error, "no master runs a cluster")
	})
	s.run("init on the last master, without OpenYurt", func(t *testing.T) {
		output, status := l.interfere(t, "step-started", "claim-host", []string{"init", "--host", "master-3", "--openyurt-version", "none"}, func(*os.Process) {
			assert.Contains(t, l.run(t, 5, "init", "--host", "master-1").summary.Error, "another run holds the lock", "or it would build a second cluster")
		})
		require.Equal(t, 0, status, output)
		assert.Equal(t, all("changed", "master-3"), parseRun(t, output).results())
	})
	s.run("no second cluster while the first does not answer", func(t *testing.T) {
		l.do(t, "cut", "master-3")
		defer l.do(t, "heal", "master-3")
		refused := l.run(t, 1, "apply", "--connect-timeout", "2s")
		assert.Equal(t, map[string]string{"master-1": "skipped", "master-2": "skipped", "master-3": "unreachable", "edge-1": "skipped"}, refused.results())
		l.sh(t, "master-1", "test ! -e /var/lib/yurtfleet")
	})
	s.run("blank masters at the top of the list join, one at a time", func(t *testing.T) {
		// The address is known only now, and must still reach the certificate.
		l.sh(t, "master-2", "ip address add 10.77.9.2/16 dev eth0")
		l.keepEdit(t, "name: master-2,", "name: master-2, publicAddress: 10.77.9.2,")
		grown := l.run(t, 0, "apply")
		assert.False(t, grown.started("master-1", "kubeadm-init"))
		l.requireNodes(t, "master-1", "master-2", "master-3", "edge-1")
		assert.ElementsMatch(t, []string{"master-1", "master-2", "master-3"}, l.etcdMembers(t))
		l.assertNoTokens(t)

		assert.Contains(t, l.sh(t, "edge-1", "cat /etc/hosts"), "10.77.9.2 lab.yurtfleet.internal")
		assert.Equal(t, "ok", l.kubectl(t, "--server https://10.77.9.2:6443 get --raw /livez"))
		assert.NotContains(t, l.nodes(t)["edge-1"].Labels, edgeLabel)
		assert.Equal(t, all("ok", "master-1", "master-2", "master-3", "edge-1"), l.run(t, 0, "apply").results())
	})
	s.run("the tunnel moves on to another master", func(t *testing.T) {
		const rule = " INPUT -i lo -p tcp --dport 6443 -j REJECT --reject-with tcp-reset"
		defer l.sh(t, "master-1", "iptables -D"+rule)
		const script = `"$0" get --raw /livez; "$1" console --dir "$2" master-1 -- iptables -I` + rule + `; "$0" get --raw /livez`
		assert.Equal(t, "okok", succeed(t, l.yurtfleet(t, "tunnel", "--", "sh", "-ec", script, l.localKubectl(), filepath.Join(l.bin, "yurtfleet-lab"), l.dir)))
	})
	s.run("a master that is off holds up nobody, and changes nothing for workers", func(t *testing.T) {
		l.sh(t, "master-2", "iptables -I INPUT -p tcp --dport 22 -j DROP")
		defer l.sh(t, "master-2", "iptables -D INPUT -p tcp --dport 22 -j DROP")
		assert.Equal(t, all("ok", "edge-1"), l.run(t, 0, "join", "--connect-timeout", "1h", "--timeout", "1m").results())
	})
	s.run("a dead master is forgotten, by etcd too", func(t *testing.T) {
		l.do(t, "cut", "master-2")
		l.await(t, "master-1", kubectl+"delete node master-2 --ignore-not-found") // which leaves its etcd member
		forgotten := l.run(t, 0, "reset", "--host", "master-2", "--yes", "--forget-unreachable", "--connect-timeout", "1s")
		require.Equal(t, all("changed", "master-2"), forgotten.results())
		assert.ElementsMatch(t, []string{"master-1", "master-3"}, l.etcdMembers(t))
		assert.NotContains(t, l.nodes(t), "master-2")
	})
	s.run("a master that is reset leaves etcd", func(t *testing.T) {
		require.Equal(t, all("changed", "master-3"), l.run(t, 0, "reset", "--host", "master-3", "--yes").results())
		assert.ElementsMatch(t, []string{"master-1", "edge-1"}, slices.Collect(maps.Keys(l.nodes(t))))
		assert.ElementsMatch(t, []string{"master-1"}, l.etcdMembers(t))
	})
}

func (l *lab) etcdMembers(t *testing.T) []string {
	t.Helper()
	const on = "master-1"
	return strings.Fields(l.await(t, on, "members=$("+kubectl+"-n kube-system exec etcd-"+on+` -- etcdctl member list \
		--cacert /etc/kubernetes/pki/etcd/ca.crt --cert /etc/kubernetes/pki/etcd/peer.crt --key /etc/kubernetes/pki/etcd/peer.key)
		echo "$members" | cut -d , -f 3`))
}
