//go:build linux

package e2e

import (
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/internal/shell"
	"github.com/yurtfleet/yurtfleet/templates"
)

// TestTrust checks what a node may read, what becomes of one that is removed, and that results are true.
func TestTrust(t *testing.T) {
	l := newLab(t, "--cloud", "0")
	l.requireOpenYurt(t)
	l.keepEdit(t, "hosts:", "pools: {berlin: {}}\nhosts:", "name: edge-1,", "name: edge-1, pool: berlin,")
	built := l.run(t, 0, "apply")
	l.startTill(t, "edge-1")

	t.Run("a run that goes well prints no error", func(t *testing.T) { assert.NotContains(t, built.output, `"error"`) })
	t.Run("a node reads only its own pods' ConfigMaps", func(t *testing.T) { checkConfigMaps(t, l, "edge-1") })
	t.Run("a node cannot move itself to another pool", func(t *testing.T) { checkPoolIsFixed(t, l, "edge-1") })
	t.Run("a rule that refuses everyone is taken back", func(t *testing.T) { checkBadRule(t, l) })
	t.Run("etcd shows no Secret", func(t *testing.T) { l.assertEncrypted(t, "master-1") })
	t.Run("a blocked drain names the pod", func(t *testing.T) { checkDrainError(t, l) })
	t.Run("add-ons on the nodes", func(t *testing.T) { checkAddonsOnNodes(t, l) })
	t.Run("a removed box stays out", func(t *testing.T) { checkRemovedBox(t, l, "edge-2") })
	t.Run("a stolen box is revoked", func(t *testing.T) { checkRevoke(t, l, "edge-1", 1) })
}

// tillPod uses a ConfigMap, and Secrets in three ways.
const tillPod = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "till", "labels": {"app": "till"}}, "spec": {
	"nodeSelector": {"kubernetes.io/hostname": "'$node'"}, "terminationGracePeriodSeconds": 1, "imagePullSecrets": [{"name": "registry"}],
	"volumes": [{"name": "prices", "configMap": {"name": "prices"}}, {"name": "card", "secret": {"secretName": "card"}}],
	"containers": [{"name": "till", "image": "lab.invalid/busybox:1", "command": ["sleep", "111111"], "envFrom": [{"secretRef": {"name": "database"}}],
		"volumeMounts": [{"name": "prices", "mountPath": "/prices"}, {"name": "card", "mountPath": "/card"}]}]}}`

// secretText is in each of the till's Secrets.
const secretText = "the-card-readers-key"

func (l *lab) startTill(t *testing.T, node string) {
	t.Helper()
	l.await(t, "master-1", kubectl+"get serviceaccount default")
	l.sh(t, "master-1", "node="+node+`
		for name in prices wages; do `+kubectl+`create configmap $name --from-literal key=plain-$name; done
		for name in card database payroll; do `+kubectl+`create secret generic $name --from-literal key=`+secretText+`; done
		echo '`+tillPod+`' | `+kubectl+`create -f -`)
	l.await(t, "master-1", kubectl+"wait --for condition=Ready --timeout 20s pod/till")
}

func checkConfigMaps(t *testing.T, l *lab, tillsNode string) {
	key := l.copyKey(t, tillsNode)
	assert.Regexp(t, "^403 ", key.get(t, 1, "/api/v1/configmaps"))
	assert.Regexp(t, "^403 ", key.get(t, 1, "/api/v1/namespaces/default/configmaps"))
	assert.Regexp(t, "^403 ", key.get(t, 1, "/api/v1/namespaces/default/configmaps/wages"))
	assert.Regexp(t, "^200 ", key.get(t, 1, "/api/v1/namespaces/default/configmaps/prices"))
	assert.Regexp(t, "^200 ", key.get(t, 1, "/api/v1/namespaces/kube-system/configmaps"))
	assert.Equal(t, "plain-prices", l.kubectl(t, "exec till -- cat /prices/key"))
	assert.NotContains(t, l.sh(t, tillsNode, "journalctl -u yurthub --no-pager"), "configmaps is forbidden")
}

func checkPoolIsFixed(t *testing.T, l *lab, node string) {
	label := func(change string) string {
		return l.sh(t, "master-1", kubectl+"--as system:node:"+node+" --as-group system:nodes label --dry-run=server node "+node+" "+change+" 2>&1 || true")
	}
	for _, change := range []string{poolLabel + "-", "yurtfleet.io/may-change-pool=true", "raven.openyurt.io/gateway=paris"} {
		assert.Contains(t, label(change), "may not change its own pool")
	}
	assert.Contains(t, label("topology.example.com/zone=a"), "labeled", "as a storage driver has the kubelet do")
}

// checkBadRule calls the masters' own function with a rule that yurtfleet would never write.
func checkBadRule(t *testing.T, l *lab) {
	const folder = "/etc/kubernetes/pki/denylist/"
	good := l.sh(t, "master-1", "cat "+folder+"authorization.yaml")
	bad := regexp.MustCompile(`expression: (.*)`).ReplaceAllStringFunc(good, func(line string) string { return "expression: request.user != '" + strconv.Itoa(len(line)) + "'" })
	call := "put_denylist unix:///run/containerd/containerd.sock master-1 PROOF-0 " + shell.Quote(bad) + ` "$(cat ` + folder + `webhook.conf)
"`
	output, err := l.console(t, "master-1", templates.Script(call)).CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(output), "so the earlier one is back: it refuses master-1 too")
	assert.Equal(t, good, l.sh(t, "master-1", "cat "+folder+"authorization.yaml"))
	l.await(t, "master-1", kubectl+"get nodes")
}

// assertEncrypted searches etcd's files. It must find the ConfigMap's text there, or the search would show nothing.
func (l *lab) assertEncrypted(t *testing.T, master string) {
	t.Helper()
	assert.NotEmpty(t, l.sh(t, master, "grep -rlF plain-wages /var/lib/etcd"))
	assert.Empty(t, l.sh(t, master, "grep -rlF "+secretText+" /var/lib/etcd || true"))
	assert.Equal(t, secretText, l.sh(t, master, kubectl+`--server "https://$(hostname -I | cut -d ' ' -f 1):6443" get secret card -o jsonpath={.data.key} | base64 -d`))
}

func checkDrainError(t *testing.T, l *lab) {
	l.kubectl(t, "create poddisruptionbudget till --selector app=till --min-available 1")
	defer l.run(t, 0, "apply") // which lifts the cordon
	defer l.kubectl(t, "delete poddisruptionbudget till")
	refusal := l.run(t, 1, "reset", "--host", "edge-1", "--yes", "--ready-timeout", "3s").host("edge-1").Error
	assert.Contains(t, refusal, "default/till")
}

// checkRemovedBox forgets a box that is off, boots it again, and then joins it anew.
func checkRemovedBox(t *testing.T, l *lab, host string) {
	key := l.copyKey(t, host)
	key.assertAdmitted(t, 1)
	l.do(t, "poweroff", host)
	l.run(t, 0, "reset", "--host", host, "--forget-unreachable", "--yes", "--connect-timeout", "2s")
	key.assertDenied(t, 1)

	l.do(t, "reboot", host)
	l.await(t, host, "journalctl -b -u kubelet -u yurthub --no-pager | grep -q denylist")
	assert.Contains(t, l.run(t, 1, "status").host(host).Error, "was removed")
	assert.Contains(t, l.run(t, 1, "apply").host(host).Error, "yurtfleet reset --host "+host)
	assert.NotContains(t, l.nodes(t), host)

	l.run(t, 0, "reset", "--host", host, "--yes", "--keep-artifacts")
	key.assertDenied(t, 1)
	assert.True(t, l.run(t, 0, "apply").started(host, "allow-node"))
	l.copyKey(t, host).assertAdmitted(t, 1)
	l.run(t, 0, "plan", "--exit-code")
}

// checkRevoke revokes the till's node, which runs on, and leaves it listed.
func checkRevoke(t *testing.T, l *lab, host string, masters ...int) {
	key := l.copyKey(t, host)
	var watches []func() time.Time
	for _, master := range masters {
		watches = append(watches, key.watch(t, master))
	}
	assert.Contains(t, l.run(t, 2, "revoke", "master-1").summary.Error, "is a master")
	assert.Contains(t, l.run(t, 2, "revoke", "egde-1").summary.Error, "no node")

	began := time.Now()
	held := l.run(t, 0, "revoke", host).host(host).Secrets
	for i, endedAt := range watches {
		t.Logf("the watch on master-%d ended after %.1f s", masters[i], endedAt().Sub(began).Seconds())
	}
	key.assertDenied(t, masters...)
	assert.Subset(t, held, []string{"default/card", "default/database", "default/registry"})
	assert.NotContains(t, held, "default/payroll")
	assert.NotContains(t, l.nodes(t), host)
	assert.Empty(t, l.kubectl(t, "get pods -A -o name --field-selector spec.nodeName="+host))

	again := l.run(t, 0, "revoke", host)
	assert.Equal(t, held, again.host(host).Secrets, "although its pods are gone")
	assert.Equal(t, "ok", again.host("master-1").Result)

	l.run(t, 0, "reset", "--host", host, "--yes")
	require.Contains(t, l.run(t, 1, "apply", "--host", host).host(host).Error, "revoked", "no join lifts it")
	key.assertDenied(t, masters...)
}
