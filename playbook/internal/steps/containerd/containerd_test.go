package containerd

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/testdata/golden"
)

func TestConfig(t *testing.T) {
	type table = map[string]any
	golden.Check(t, "overlaid.toml", config("images.test/pause:3.10", inventory.Overlay{
		"root":    "/data/containerd",
		"plugins": table{"io.containerd.grpc.v1.cri": table{"max_concurrent_downloads": int64(1), "cni": table{"conf_dir": "/etc/net.d"}}},
	}))
}

func TestRuntimeInfo(t *testing.T) {
	const runtimes = `"runtimes":{"runc":{"options":{"SystemdCgroup":true}},"plain":{"options":null}}`
	for config, want := range map[string]string{
		``: "systemd /opt/cni/bin",
		`"containerd":{"defaultRuntimeName":"runc",` + runtimes + `}`:  "systemd /opt/cni/bin",
		`"containerd":{"defaultRuntimeName":"plain",` + runtimes + `}`: "cgroupfs /opt/cni/bin",
		`"cni":{"binDir":"/usr/lib/cni"}`:                              "systemd /usr/lib/cni",
		`"cni":{"binDirs":["/a","/b"]}`:                                "systemd /a",
		`"cni":{"binDirs":["/a","/opt/cni/bin"]}`:                      "systemd /opt/cni/bin",
	} {
		var info runtimeInfo
		require.NoError(t, json.Unmarshal([]byte(`{"config":{`+config+`}}`), &info))
		assert.Equal(t, want, info.cgroupDriver()+" "+info.pluginFolder(), config)
	}
}

func TestNewLimitsCostNoRestartOfTheirOwn(t *testing.T) {
	// The digest of the unit that hosts were given before it had limits.
	const withoutLimits = "9add3a44674b0e1a7fc060a6bbdb076fede655df1c63980e40856be13b9669dc"
	assert.Equal(t, withoutLimits, fmt.Sprintf("%x", sha256.Sum256([]byte(unitFile(withoutLimits, false).Content))))
	current := unitFile("", false).Content
	assert.Contains(t, current, "\nLimitNPROC=infinity\nLimitCORE=infinity\n")
	assert.Equal(t, current, unitFile(withoutLimits, true).Content, "an upgrade restarts it anyway")
	assert.Equal(t, current, unitFile(fmt.Sprintf("%x", sha256.Sum256([]byte(current))), false).Content)
}
