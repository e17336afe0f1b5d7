package node

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/playbook/internal/resource"
)

func TestAnUnfetchedBinaryFailsItsStep(t *testing.T) {
	fetched, other := artifact.Ref{Name: "runc", Version: "1.4.3"}, artifact.Ref{Name: "kubelet", Version: "1.34.3"}
	n := nodeWith(t, "file|755 abc /bin/runc", "unit|u active,enabled")
	n.artifacts = map[artifact.Ref]artifact.Artifact{fetched: {Files: []artifact.File{{Name: "runc", SHA256: "abc"}}}}
	install := func(refs ...artifact.Ref) Step {
		return Ensure("install", func(n *Node) resource.Resource {
			return resource.Service{Unit: "u", Parts: n.Binaries("/bin", refs...)}
		})
	}
	assert.Empty(t, install(fetched).Check(n).Summary)
	require.Contains(t, install(fetched, other).Check(n).Summary, "would fail: kubelet 1.34.3")
	assert.EqualError(t, install(fetched, other).Apply(t.Context(), n), "kubelet 1.34.3 is needed, but was not fetched")
}
