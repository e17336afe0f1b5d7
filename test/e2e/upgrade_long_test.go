//go:build linux && long

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
)

// shop has three replicas behind a Service, of which two must always be up.
const shop = `{"apiVersion": "v1", "kind": "List", "items": [
	{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "shop"}, "spec": {"clusterIP": "10.96.0.80", "selector": {"app": "shop"}, "ports": [{"port": 8080}]}},
	{"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "shop"}, "spec": {"minAvailable": 2, "selector": {"matchLabels": {"app": "shop"}}}},
	{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "shop"}, "spec": {"replicas": 3, "selector": {"matchLabels": {"app": "shop"}},
		"template": {"metadata": {"labels": {"app": "shop"}}, "spec": {"terminationGracePeriodSeconds": 6,
			"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": [
				{"key": "kubernetes.io/hostname", "operator": "NotIn", "values": ["edge-3"]}]}]}}},
			"topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": {"matchLabels": {"app": "shop"}}}],
			"containers": [{"name": "web", "image": "lab.invalid/busybox:1", "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 2},
				"command": ["sh", "-c", "echo shop >/dev/shm/index.html && exec httpd -f -p 8080 -h /dev/shm"]}]}}}}]}`

const (
	startProbe = `systemd-run --quiet --unit probe bash -c 'while sleep 0.5; do
		if timeout 5 bash -c "exec 3<>/dev/tcp/10.96.0.80/8080 && printf \"GET / HTTP/1.0\r\n\r\n\" >&3 && grep -q shop <&3"; then echo ok; else date; fi >>/run/probe; done'`
	// refuseNewKubelet makes a host on which only the old version starts.
	refuseNewKubelet = `printf '[Service]\nExecStartPre=/bin/sh -c "/usr/local/bin/kubelet --version | grep -qF 1.33"\n' >/etc/systemd/system/kubelet.service.d/picky.conf; systemctl daemon-reload`
)

func TestUpgrade(t *testing.T) {
	l := newLab(t, "--kubernetes", "1.33.4", "--masters", "2", "--edge", "3")
	l.requireOpenYurt(t)
	hosts := []string{"master-1", "master-2", "cloud-1", "edge-1", "edge-2", "edge-3"}
	newer := l.newerBundle(t)
	bare := l.snapshot(t, "edge-1")
	s := &steps{t: t}
	s.run("it runs 1.33.4", func(t *testing.T) {
		l.keepEdit(t, "\nhosts:", upgradeHooks+"\nhosts:")
		l.run(t, 0, "apply")
		l.await(t, "master-1", kubectl+"get serviceaccount default")
		l.kubectl(t, "create -f - <<'JSON'\n"+shop+"\nJSON")
		l.await(t, "master-1", kubectl+"rollout status deployment/shop")
		l.await(t, "master-1", "timeout 2 bash -c '</dev/tcp/10.96.0.80/8080'")
	})
	s.run("what cannot work is refused", func(t *testing.T) { checkUpgradeRefusals(t, l, newer, "master-2") })
	s.run("a worker that fails goes back, and stops the rollout", func(t *testing.T) {
		l.sh(t, "master-1", startProbe)
		l.do(t, "cut", "edge-3")
		l.sh(t, "edge-1", refuseNewKubelet)
		const listContainers = crictl + `ps | awk 'NR > 1 && $(NF - 1) !~ /^coredns-/ { print $(NF - 1) "/" $1 }'` // kubeadm replaces CoreDNS
		containers := l.sh(t, "edge-1", listContainers)
		assert.Equal(t, map[string]string{
			"master-1": "changed", "master-2": "changed", "cloud-1": "changed", "edge-1": "rolled-back", "edge-2": "skipped", "edge-3": "unreachable",
		}, l.run(t, 1, "apply").results())
		assert.Equal(t, "1.34.3 1.34.3 1.34.3 1.33.4 1.33.4 1.33.4", l.versions(t, hosts...))
		assert.Subset(t, strings.Fields(l.sh(t, "edge-1", listContainers)), strings.Fields(containers))
		assert.Equal(t, "Kubernetes v1.33.4", l.sh(t, "edge-1", "kubelet --version")[:len("Kubernetes v1.33.4")])
		l.assertAlive(t, "edge-1")
		assert.Regexp(t, `^edge-1 +Ready `, l.kubectl(t, "get node edge-1 --no-headers"))
	})
	s.run("the next run goes on, and the offline node catches up later", func(t *testing.T) {
		l.sh(t, "edge-1", "rm /etc/systemd/system/kubelet.service.d/picky.conf; systemctl daemon-reload")
		l.run(t, 3, "apply", "--connect-timeout", "2s")
		assert.Equal(t, "1.34.3 1.34.3 1.34.3 1.34.3 1.34.3 1.33.4", l.versions(t, hosts...))
		l.do(t, "heal", "edge-3")
		l.keepEdit(t, "  kubernetes: 1.34.3\n", "") // the cluster remembers
		assert.Equal(t, "changed", l.run(t, 0, "apply").results()["edge-3"])
		l.assertUpgraded(t, hosts...)
		l.assertConverted(t, hosts[2:]...)
		assert.Contains(t, l.commandLine(t, "master-2", "etcd"), "--initial-cluster-state=existing")
		checkHooksAndBackup(t, l, "master-2", "edge-2")
	})
	s.run("OpenYurt and containerd", func(t *testing.T) { checkOtherUpgrades(t, l, newer) })
	s.run("the Service answered throughout", func(t *testing.T) {
		answers := l.sh(t, "master-1", "systemctl stop probe; cat /run/probe")
		t.Logf("it answered %d probes", strings.Count(answers, "ok"))
		assert.Contains(t, answers, "ok")
		assert.Empty(t, strings.TrimSpace(strings.ReplaceAll(answers+"\n", "ok\n", "")))
	})
	s.run("reset restores an upgraded host", func(t *testing.T) { checkResetAfterUpgrade(t, l, bare) })
}

func checkOtherUpgrades(t *testing.T, l *lab, bundle string) {
	const (
		ca       = "-n kube-system get secret yurt-manager-webhook-certs -o jsonpath='{.data.ca-cert\\.pem}'"
		webhooks = "mutatingwebhookconfiguration yurt-manager-mutating-webhook-configuration"
		names    = "get " + webhooks + " -o jsonpath={.webhooks[*].name}"
	)
	authority, listed := l.kubectl(t, ca), l.kubectl(t, names)
	require.NotEmpty(t, authority)
	// As if the earlier version had had fewer webhooks, and a definition had been another.
	l.kubectl(t, "annotate --overwrite "+webhooks+" yurt-manager-template=[]")
	l.await(t, "master-1", `test -z "$(`+kubectl+names+`)"`)
	l.kubectl(t, `patch crd nodepools.apps.openyurt.io --type merge -p '{"spec": {"names": {"shortNames": ["old"]}}}'`)

	l.keepEdit(t, "bundle: "+bundle, "bundle: "+nextReleases(t, bundle), "openyurt: 1.7.0", "openyurt: 1.7.1", "  containerd:\n", "  containerd:\n    version: 1.7.99\n")
	before := l.daemons(t, "edge-2")
	l.run(t, 0, "apply")
	assert.Subset(t, restarted(before, l.daemons(t, "edge-2")), []string{"edge-2/containerd", "edge-2/yurthub"})
	for _, host := range l.run(t, 0, "status", "--group", "edge").summary.Hosts {
		assert.Equal(t, "1.7.99 1.7.1 ready", fmt.Sprint(host.Health.Containerd, " ", host.Health.Yurthub, " ", host.Health.Hub))
	}
	assert.Contains(t, l.kubectl(t, "-n kube-system get deployment yurt-manager -o jsonpath={..image}"), ":v1.7.1")
	assert.Equal(t, authority, l.kubectl(t, ca))
	assert.ElementsMatch(t, strings.Fields(listed), strings.Fields(l.kubectl(t, names)))
	assert.Equal(t, `["np"]`, l.kubectl(t, "get crd nodepools.apps.openyurt.io -o jsonpath={.spec.names.shortNames}"))
	l.kubectl(t, "get nodepools.v1beta1.apps.openyurt.io edge") // through the conversion webhook
	l.run(t, 0, "plan", "--exit-code")
}

// nextReleases makes a bundle in which OpenYurt and containerd have higher versions and other digests. Their code is the same.
func nextReleases(t *testing.T, from string) string {
	bundle, err := artifact.OpenBundle(from)
	require.NoError(t, err)
	folder, scratch := filepath.Join(t.TempDir(), "next"), t.TempDir()
	writer, err := artifact.NewBundleWriter(folder)
	require.NoError(t, err)
	for _, listed := range bundle.Artifacts() {
		a, err := bundle.Get(t.Context(), listed.Ref)
		require.NoError(t, err)
		next := map[string]string{"binary containerd": "1.7.99", "binary yurthub": "1.7.1", "image yurt-manager": "v1.7.1"}[string(a.Kind)+" "+filepath.Base(a.Name)]
		files := map[string]string{}
		for _, file := range a.Files {
			if files[file.Name] = file.Path; next != "" && a.Kind == artifact.Binary {
				content, err := file.Read()
				require.NoError(t, err)
				files[file.Name] = filepath.Join(scratch, file.Name)
				require.NoError(t, os.WriteFile(files[file.Name], append(content, 0), 0o600))
			}
		}
		if next != "" {
			a.Version = next
		}
		if next != "" && a.Kind == artifact.Image {
			succeed(t, exec.CommandContext(t.Context(), "tar", "-C", scratch, "-xf", a.Files[0].Path))
			index, err := layout.ImageIndexFromPath(scratch)
			require.NoError(t, err)
			manifest, err := index.IndexManifest()
			require.NoError(t, err)
			image, err := index.Image(manifest.Manifests[0].Digest)
			require.NoError(t, err)
			require.NoError(t, writer.AddImage(a.Ref, image))
		} else {
			require.NoError(t, writer.Add(a.Ref, files))
		}
	}
	require.NoError(t, writer.Close())
	return folder
}
