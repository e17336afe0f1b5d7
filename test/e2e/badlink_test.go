//go:build linux

package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// cuttingProxy is a ProxyCommand that drops its connection after 1 to 9 seconds, and counts that.
const cuttingProxy = `#!/bin/bash
life=$((1 + RANDOM % 8)).$((RANDOM % 10))
exec 3<>"/dev/tcp/$1/$2" 4<&0
timeout "$life" cat <&4 >&3 &
timeout "$life" cat <&3
[ $? != 124 ] || echo "$1" >>"$0.cuts"
`

// witness stands before systemctl in PATH, and so sees each kubeadm that gets as far as its preflight.
const witness = `cat >/usr/local/sbin/systemctl <<'SHIM'
#!/bin/sh
[ "$(cat /proc/$PPID/comm)" != kubeadm ] || echo $PPID >>/var/kubeadm-pids
exec /usr/bin/systemctl "$@"
SHIM
chmod +x /usr/local/sbin/systemctl`

// TestBadLinks builds a cluster while every SSH connection keeps dropping, and looks everywhere for its secrets.
func TestBadLinks(t *testing.T) {
	l := newLabBuiltWith(t, os.Getenv(raceVariable) == "1", "--edge", "1")
	hosts := []string{"master-1", "cloud-1", "edge-1"}
	password := rand.Text()
	require.NoError(t, os.WriteFile(filepath.Join(l.dir, "sudo.txt"), []byte(password+"\n"), 0o600))
	setPassword := l.console(t, "edge-1", `chpasswd; sed -i s/NOPASSWD:// /etc/sudoers.d/*; ! su lab -c 'sudo -n true'`)
	setPassword.Stdin = strings.NewReader("lab:" + password + "\n")
	succeed(t, setPassword)
	l.keepEdit(t, "ssh: {config: ./ssh_config}", "ssh: {config: ./ssh_config, sudoPassword: {file: ./sudo.txt}}")
	for _, host := range hosts {
		l.sh(t, host, witness)
	}
	proxy := filepath.Join(l.dir, "proxy")
	require.NoError(t, os.WriteFile(proxy, []byte(cuttingProxy), 0o700))
	config := fmt.Sprintf("ProxyCommand %s %%h %%p\nInclude %s\n", proxy, filepath.Join(l.dir, "ssh_config"))
	require.NoError(t, os.WriteFile(filepath.Join(l.dir, "cut_config"), []byte(config), 0o600))

	var output, processes string
	var tokens []string
	s := &steps{t: t}
	s.run("apply succeeds, and each kubeadm runs once", func(t *testing.T) {
		l.edit(t, "./ssh_config", "./cut_config")
		defer l.edit(t)
		sampledProcesses, seenTokens := sampleProcesses(t), l.watchTokens(t)
		started := time.Now()
		combined, err := l.yurtfleet(t, "apply", "-v").CombinedOutput()
		output, processes, tokens = string(combined), sampledProcesses(), seenTokens()
		require.NoError(t, err, output)
		l.requireNodes(t, hosts...)
		for _, host := range hosts {
			assert.Equal(t, "1", l.sh(t, host, "sort -u /var/kubeadm-pids | wc -l"), host)
		}
		cuts, err := os.ReadFile(proxy + ".cuts")
		require.NoError(t, err)
		t.Logf("%.0f s, with %d cuts", time.Since(started).Seconds(), bytes.Count(cuts, []byte("\n")))
		for _, address := range []string{"10.77.0.11\n", "10.77.1.11\n", "10.77.2.11\n"} {
			assert.GreaterOrEqual(t, strings.Count(string(cuts), address), 3)
		}
	})
	s.run("no secret shows or stays anywhere", func(t *testing.T) {
		require.GreaterOrEqual(t, len(tokens), 2, "one for each worker")
		require.Contains(t, processes, "kubeadm\x00join")
		l.assertNoTokens(t)
		secrets := append([]string{password}, tokens...)
		for _, secret := range secrets {
			assert.NotContains(t, output, secret)
			assert.Zero(t, strings.Count(processes, secret), "a secret is in some process's arguments or environment")
		}
		bait := rand.Text() // shows that the search would find one
		for _, host := range hosts {
			search := l.console(t, host, `echo `+bait+` >/etc/bait; patterns=$(cat)
				journalctl -a -o export | grep -cF "$patterns" || true
				grep -rlsF -D skip --exclude-dir etcd --exclude-dir rootfs "$patterns" /etc /home /opt /root /run /tmp /usr/local /var /dev/shm || true`)
			search.Stdin = strings.NewReader(strings.Join(append(secrets, bait), "\n"))
			assert.Equal(t, "0\n/etc/bait", succeed(t, search), host)
			assert.Empty(t, l.sh(t, host, "find /run /tmp -maxdepth 1 -name 'yurtfleet-job-*'"), host)
		}
	})
	s.run("a release that a cut left pending is recovered", func(t *testing.T) {
		l.requireOpenYurt(t)
		l.kubectl(t, "-n kube-system label secret sh.helm.release.v1.yurthub.v1 --overwrite status=pending-install")
		l.kubectl(t, "delete clusterrole yurt-hub")
		assert.True(t, l.run(t, 0, "apply").started("cluster", "install-hub-chart"))
		l.kubectl(t, "get clusterrole yurt-hub")
		assert.Equal(t, "deployed", l.kubectl(t, "-n kube-system get secret -l name=yurthub -o jsonpath='{.items[*].metadata.labels.status}'"))
	})
	s.run("after a reboot, a command's outcome is unknown", func(t *testing.T) {
		finished := l.start(t, 1, "exec", "--sudo", "--host", "edge-1", "--", "cat /proc/self/cgroup >>/var/runs; sleep 600")
		assert.Contains(t, l.await(t, "edge-1", "grep '^0::' /var/runs"), "/yurtfleet-job-", "a scope of its own")
		l.do(t, "reboot", "edge-1")
		assert.Contains(t, finished().host("edge-1").Error, "outcome is unknown: the host has rebooted")
		assert.Equal(t, "1", l.sh(t, "edge-1", "grep -c '^0::' /var/runs"))
	})
	s.run("--wait gets a host that comes late, and holds up no other", func(t *testing.T) {
		l.do(t, "cut", "cloud-1")
		finished := l.start(t, 0, "exec", "--wait", "5m", "--connect-timeout", "2s", "--concurrency", "1", "--", "touch /tmp/visited")
		l.await(t, "edge-1", "test -e /tmp/visited")
		l.await(t, "master-1", "test -e /tmp/visited")
		time.Sleep(3 * time.Second) // past the first attempt
		l.do(t, "heal", "cloud-1")
		assert.Equal(t, all("ok", hosts...), finished().results())
	})
}

// sampleProcesses reads the arguments and environment of every process, the
// lab's hosts' included, until the function that it returns is called.
func sampleProcesses(t *testing.T) (stop func() string) {
	ctx, cancel := context.WithCancel(t.Context())
	sampled := make(chan string, 1)
	go func() {
		seen := map[string]bool{}
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			processes, _ := filepath.Glob("/proc/[0-9]*") // the pattern is fine
			for _, process := range processes {
				for _, file := range []string{"cmdline", "environ"} {
					content, _ := os.ReadFile(filepath.Join(process, file)) // it may have ended
					seen[string(content)] = true
				}
			}
		}
		sampled <- strings.Join(slices.Collect(maps.Keys(seen)), "\n")
	}()
	return func() string {
		cancel()
		return <-sampled
	}
}

// watchTokens collects the secret halves of the cluster's bootstrap tokens, until the function that it returns is called.
func (l *lab) watchTokens(t *testing.T) (stop func() []string) {
	var output bytes.Buffer
	watch := l.console(t, "master-1", `while :; do
		`+kubectl+`--request-timeout 0 -n kube-system get secrets --field-selector type=bootstrap.kubernetes.io/token \
			--watch -o jsonpath='{.data.token-secret}{"\n"}' 2>/dev/null || sleep 1
	done`)
	watch.Stdout, watch.SysProcAttr = &output, &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, watch.Start())
	return func() (tokens []string) {
		require.NoError(t, syscall.Kill(-watch.Process.Pid, syscall.SIGKILL))
		require.Error(t, watch.Wait())
		for _, encoded := range strings.Fields(output.String()) {
			token, err := base64.StdEncoding.DecodeString(encoded)
			require.NoError(t, err)
			tokens = append(tokens, string(token))
		}
		return slices.Compact(slices.Sorted(slices.Values(tokens)))
	}
}
