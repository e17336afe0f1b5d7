//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const (
	addonPod = `{metadata: {labels: {app: %[1]s}}, spec: {terminationGracePeriodSeconds: 1,
      containers: [{name: main, image: "lab.invalid/busybox:1", command: [sh, -c, "test ! -e /host/broken && %[2]s"], volumeMounts: [{name: run, mountPath: /host}]}],
      volumes: [{name: run, hostPath: {path: /run/%[1]s, type: DirectoryOrCreate}}]}}`
	agentManifest = `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: %[1]s}, spec: {selector: {matchLabels: {app: %[1]s}}, template: ` + addonPod + `}}`
	kioskManifest = `{apiVersion: apps.openyurt.io/v1beta1, kind: YurtAppSet, metadata: {name: %[1]s}, spec: {pools: [berlin, edge], workload: {workloadTemplate:
  {deploymentTemplate: {metadata: {labels: {app: %[1]s}}, spec: {selector: {matchLabels: {app: %[1]s}}, template: ` + addonPod + `}}}}}}`
)

// checkAddonsOnNodes runs the DaemonSet agent and the YurtAppSet kiosk on edge-1 and edge-2. It leaves edge-2 on again.
func checkAddonsOnNodes(t *testing.T, l *lab) {
	defer l.edit(t)
	l.edit(t, "\nhosts:", "\naddons: [{name: agent, manifests: [./agent.yaml]}, {name: kiosk, manifests: [./kiosk.yaml]}]\nhosts:")
	list := func(agent, kiosk string) {
		l.put(t, "agent.yaml", "# agent\n"+fmt.Sprintf(agentManifest, "agent", agent))
		l.put(t, "kiosk.yaml", "# kiosk\n"+fmt.Sprintf(kioskManifest, "kiosk", kiosk))
	}
	// running lists the last word of each container's script on edge-1.
	running := func(app string) string {
		scripts := l.kubectl(t, "get pods -l app="+app+` --field-selector spec.nodeName=edge-1 -o go-template='{{range .items}}{{if not .metadata.deletionTimestamp}}{{index (index .spec.containers 0).command 2}};{{end}}{{end}}'`)
		return strings.ReplaceAll(scripts, "test ! -e /host/broken && ", "")
	}
	failing := []string{"apply", "--ready-timeout", "15s"}

	t.Run("a first install that fails is taken out again", func(t *testing.T) {
		list("exit 1", "sleep 111111")
		failed := l.run(t, 1, failing...)
		assert.Equal(t, "agent=rolled-back kiosk=skipped", failed.addons())
		assert.Contains(t, failed.summary.Error, "edge-1")
		assert.Empty(t, l.kubectl(t, "get daemonsets -o name"))
	})
	t.Run("they are installed", func(t *testing.T) {
		list("sleep 111111", "sleep 111111")
		assert.Equal(t, "agent=changed kiosk=changed", l.run(t, 0, "apply").addons())
		assert.Equal(t, "agent=ok kiosk=ok", l.run(t, 0, "status").addons())
	})
	t.Run("an edit by hand is mended", func(t *testing.T) {
		l.kubectl(t, "label daemonset agent theirs=kept")
		l.run(t, 0, "plan", "--exit-code")
		l.kubectl(t, `patch daemonset agent -p '{"spec": {"template": {"spec": {"terminationGracePeriodSeconds": 2}}}}'`)
		assert.Equal(t, "agent=changed kiosk=ok", l.run(t, 0, "apply").addons())
		assert.Equal(t, "1 kept", l.kubectl(t, "get daemonset agent -o jsonpath='{.spec.template.spec.terminationGracePeriodSeconds} {.metadata.labels.theirs}'"))
	})
	t.Run("a selection leaves them", func(t *testing.T) {
		list("sleep 222222", "sleep 111111")
		confined := l.run(t, 0, "apply", "--host", "edge-2")
		assert.Contains(t, confined.output, "for the whole fleet")
		assert.Equal(t, "agent=skipped", confined.addons(), "it has not looked at the other")
		assert.Equal(t, "sleep 111111;", running("agent"))
	})
	t.Run("a DaemonSet that fails is rolled back", func(t *testing.T) {
		list("exit 1", "sleep 111111")
		command := l.yurtfleet(t, failing...)
		output, _ := command.CombinedOutput() // the status is checked below
		assert.Equal(t, 1, command.ProcessState.ExitCode())
		assert.Contains(t, string(output), "add-ons: agent rolled-back")
		assert.Equal(t, "sleep 111111;", running("agent"))
	})
	t.Run("a YurtAppSet that fails is rolled back", func(t *testing.T) {
		list("sleep 111111", "exit 1")
		assert.Contains(t, l.run(t, 1, failing...).addons(), "kiosk=rolled-back")
		assert.Equal(t, "sleep 111111;", running("kiosk"))
	})
	t.Run("status and verify see one that has broken since", func(t *testing.T) {
		l.sh(t, "edge-1", "touch /run/agent/broken")
		defer l.sh(t, "edge-1", "rm /run/agent/broken")
		l.kubectl(t, "delete pod -l app=agent --field-selector spec.nodeName=edge-1")
		l.await(t, "master-1", kubectl+"get pods -l app=agent | grep -E 'Error|CrashLoopBackOff'")
		assert.Equal(t, "agent=failed kiosk=ok", l.run(t, 1, "status").addons())
		assert.Equal(t, "agent=failed kiosk=ok", l.run(t, 1, "verify").addons())
	})
	t.Run("a box that is off holds up neither", func(t *testing.T) {
		l.do(t, "cut", "edge-2")
		defer l.do(t, "heal", "edge-2")
		l.await(t, "master-1", kubectl+"wait node/edge-2 --for condition=Ready=Unknown --timeout 20s")
		list("sleep 333333", "sleep 333333")
		assert.Equal(t, "agent=changed kiosk=changed", l.run(t, 3, "apply", "--connect-timeout", "2s").addons())
		assert.Equal(t, "sleep 333333;sleep 333333;", running("agent")+running("kiosk"))
	})
	l.edit(t, "\nhosts:", "\naddons: [{name: agent, manifests: [./agent.yaml], enabled: false}, {name: kiosk, manifests: [./kiosk.yaml], enabled: false}]\nhosts:")
	l.run(t, 0, "apply")
}

// addons lists the summary's, as in "agent=ok kiosk=failed".
func (r run) addons() string {
	var results []string
	for _, addon := range r.summary.Addons {
		results = append(results, addon.Name+"="+addon.Result)
	}
	return strings.Join(results, " ")
}
