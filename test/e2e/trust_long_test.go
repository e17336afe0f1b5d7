//go:build linux && long

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestRevocationLasts follows a stolen key, and the cluster's Secrets, through more masters, an upgrade and a restore.
func TestRevocationLasts(t *testing.T) {
	l := newLab(t, "--kubernetes", "1.33.4", "--masters", "3", "--cloud", "0", "--edge", "3")
	l.requireOpenYurt(t)
	newer, backup, identity := l.newerBundle(t), filepath.Join(l.dir, "backup.tar.age"), filepath.Join(l.dir, "id_ed25519")
	const entryOfEdge1, entryOfEdge2 = "    - {name: edge-1, address: 10.77.2.11}\n", "    - {name: edge-2, address: 10.77.2.12}\n"
	var stolen keyCopy
	s := &steps{t: t}
	s.run("a node is revoked on one master", func(t *testing.T) {
		l.edit(t, entryOfMaster(2), "", entryOfMaster(3), "")
		l.run(t, 0, "apply")
		l.startTill(t, "edge-1")
		stolen = l.copyKey(t, "edge-1")
		l.onWorkstation(t, "ssh-keygen -y -f id_ed25519 >recipient")
		l.run(t, 0, "backup", "--encrypt-to", filepath.Join(l.dir, "recipient"), backup)
		assert.Empty(t, l.onWorkstation(t, "grep -lE 'plain-wages|PRIVATE KEY' backup.tar.age || true"))
		checkRevoke(t, l, "edge-1", 1)
	})
	s.run("masters that are added later refuse it, and read the Secrets", func(t *testing.T) {
		l.keepEdit(t, entryOfEdge1, "")
		l.run(t, 0, "apply")
		stolen.assertDenied(t, 1, 2, 3)
		l.assertEncrypted(t, "master-2")
		l.assertEncrypted(t, "master-3")
	})
	s.run("so do they after an upgrade", func(t *testing.T) {
		l.keepEdit(t, "kubernetes: 1.33.4", "kubernetes: 1.34.3", "bundle: ./bundle", "bundle: "+newer)
		l.run(t, 0, "apply", "--exclude", "edge-3") // which is to be a node of the restored cluster too
		stolen.assertDenied(t, 1, 2, 3)
		l.assertEncrypted(t, "master-2")
		l.copyKey(t, "edge-2").assertAdmitted(t, 1, 2, 3)
	})
	s.run("another is revoked on three, and its watches end", func(t *testing.T) {
		l.kubectl(t, "delete configmap/prices configmap/wages secret/card secret/database secret/payroll")
		l.startTill(t, "edge-2")
		checkRevoke(t, l, "edge-2", 1, 2, 3)
	})
	s.run("revoke fails until every master enforces it", func(t *testing.T) {
		l.keepEdit(t, entryOfEdge2, "", "  name: lab\n", "  name: lab\n  revoked: [edge-1, edge-2, gone-1]\n")
		l.sh(t, "master-3", "iptables -I INPUT -p tcp --dport 22 -j DROP")
		assert.Contains(t, l.run(t, 1, "revoke", "gone-1").summary.Error, "master-3")
		l.sh(t, "master-3", "iptables -D INPUT -p tcp --dport 22 -j DROP")
		assert.Contains(t, l.run(t, 1, "status", "--group", "master").host("master-3").Error, "does not enforce")
		assert.Equal(t, map[string]string{"master-1": "ok", "master-2": "ok", "master-3": "changed", "gone-1": "ok"}, l.run(t, 0, "revoke", "gone-1").results())
	})
	s.run("an encrypted backup from before all that goes onto blank masters", func(t *testing.T) {
		l.run(t, 0, "reset", "--group", "master", "--all", "--yes")
		l.sh(t, "master-1", "test ! -e /etc/kubernetes -a ! -e /var/lib/etcd")
		l.keepEdit(t, entryOfMaster(3), "", "kubernetes: 1.34.3", "kubernetes: 1.33.4", "bundle: "+newer, "bundle: ./bundle")
		require.Contains(t, l.run(t, 2, "restore", backup, "--yes").summary.Error, "--identity")
		output, status := l.interfere(t, "step-done", "restore-etcd", []string{"restore", backup, "--yes", "--identity", identity}, func(*os.Process) {
			stolen.assertDenied(t, 1)
		})
		require.Equal(t, 0, status, output)
		stolen.assertDenied(t, 1, 2)
		l.assertEncrypted(t, "master-1")
		l.assertEncrypted(t, "master-2")
		l.requireNodes(t, "master-1", "master-2", "edge-3")
		l.run(t, 0, "plan", "--exit-code")
	})
}

// checkFlannelsAccount asks with the token that a thief would find on edge-1.
func checkFlannelsAccount(t *testing.T, l *lab) {
	// A pod that started during the outage may have no token that works.
	l.kubectl(t, "-n kube-flannel delete pods --field-selector spec.nodeName=edge-1")
	l.kubectl(t, "-n kube-flannel rollout status daemonset/kube-flannel-ds --timeout 2m")
	pod := l.await(t, "master-1", kubectl+"-n kube-flannel get pods --field-selector spec.nodeName=edge-1 -o jsonpath='{.items[0].metadata.uid}'")
	thief := keyCopy{client: l.apiClient(t, "edge-1"), token: l.await(t, "edge-1", "cat /var/lib/kubelet/pods/"+pod+"/volumes/*/*/token")}
	// Not with kubectl, which reads before it patches: Flannel's role does not allow that.
	patch := func(node, metadata string) string {
		return thief.ask(t, http.MethodPatch, 1, "/api/v1/nodes/"+node+"/status?dryRun=All", `{"metadata": `+metadata+"}")
	}
	const redirect = `{"annotations": {"flannel.alpha.coreos.com/public-ip": "10.77.2.99"}}`
	assert.Regexp(t, "^200 .*10.77.2.99", patch("edge-1", redirect))
	assert.Regexp(t, "^403 .*only the Node that it runs on", patch("cloud-1", redirect))
	assert.Regexp(t, "^403 .*no labels", patch("edge-1", `{"labels": {"tier": "trusted"}}`))
}
