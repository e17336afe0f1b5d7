//go:build linux

package templates_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReleaseHubUndoesOnlyTheHub(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		const before = "mkdir cache; echo stale >cache/old; echo plain >kubeadm-flags.env"
		h := newHost(t, tools, before)
		h.run(`put_file "$PWD/kubelet" 644 joined`,
			`STEP=start-hub; claim_fresh "$PWD/cache"; touch cache/new; put_file "$PWD/hub/unit" 644 hub`,
			`STEP=route-kubelet; put_file "$PWD/kubeadm-flags.env" 644 routed`,
			`STEP=put-files; put_file "$PWD/users" 644 later; commit`,
			// kubeadm has rewritten it meanwhile, so the copy from before the conversion must not come back.
			`STEP=unroute-kubelet; put_file "$PWD/kubeadm-flags.env" 644 upgraded; commit`)
		const release = "release_hub start-hub route-kubelet unroute-kubelet"
		h.run(release, release)
		assert.Equal(t, newHost(t, tools, before+"; printf joined >kubelet; printf later >users; printf upgraded >kubeadm-flags.env").tree(), h.tree())
		journal, err := os.ReadFile(h.dir + "/state/journal")
		require.NoError(t, err)
		assert.Regexp(t, `^format\t2\npath\t\S+/kubelet\t.*\npath\t\S+/users\t.*\ncommit\n$`, string(journal))
	})
}
