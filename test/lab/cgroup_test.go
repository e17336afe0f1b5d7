//go:build linux

package lab

import (
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPlaceCgroups(t *testing.T) {
	for name, tc := range map[string]struct {
		own, mounts string
		want        cgroups
	}{
		"v2": {
			"1:net_cls:/\n0::/user.slice/session-1.scope\n",
			"30 1 0:1 / /sys/fs/cgroup rw shared:9 - cgroup2 cgroup2 rw,nsdelegate\n" +
				"31 30 0:2 / /sys/fs/cgroup/net_cls rw - cgroup net_cls rw,net_cls\n",
			cgroups{{"/sys/fs/cgroup", "", "/sys/fs/cgroup/user.slice/session-1.scope/lab"}},
		},
		"v1 with joined controllers and the unified tree": {
			"3:rdma:/\n2:cpu,cpuacct:/jobs\n1:name=systemd:/\n0::/\n",
			"31 30 0:2 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n" +
				"32 30 0:3 / /sys/fs/cgroup/systemd rw - cgroup cgroup rw,xattr,name=systemd\n" +
				"33 30 0:4 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n",
			cgroups{
				{"/sys/fs/cgroup/cpu,cpuacct", "cpu,cpuacct", "/sys/fs/cgroup/cpu,cpuacct/jobs/lab"},
				{"/sys/fs/cgroup/systemd", "name=systemd", "/sys/fs/cgroup/systemd/lab"},
				{"/sys/fs/cgroup/unified", "", "/sys/fs/cgroup/unified/lab"},
			},
		},
		"a container that sees only its own branch": {
			"1:memory:/docker/abc\n",
			"31 30 0:2 /docker/abc /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n",
			cgroups{{"/sys/fs/cgroup/memory", "memory", "/sys/fs/cgroup/memory/lab"}},
		},
	} {
		assert.Equal(t, tc.want, placeCgroups(tc.own, parseMounts(tc.mounts), "lab"), name)
	}
}

func TestAReusedPIDIsSpared(t *testing.T) {
	stranger := exec.CommandContext(t.Context(), "sleep", "infinity")
	require.NoError(t, stranger.Start())
	kill(stranger.Process.Pid, cgroupName(t.TempDir()))
	require.NoError(t, stranger.Process.Signal(syscall.SIGTERM))
	require.EqualError(t, stranger.Wait(), "signal: terminated")
}
