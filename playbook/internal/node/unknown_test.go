package node

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/yurtfleet/yurtfleet/inventory"
)

func nodeWith(t *testing.T, facts ...string) *Node {
	t.Helper()
	return &Node{Host: &inventory.Host{}, Facts: *factsOf(t, facts...)}
}

func TestSilentSystemdIsNotAMissingRuntime(t *testing.T) {
	silent := nodeWith(t, "unit|containerd.service unknown")
	assert.True(t, silent.Facts.Unknown.Units)
	assert.False(t, silent.Runtime().Ours)

	without := nodeWith(t, "unit|containerd.service unknown", "lacks|systemd")
	assert.False(t, without.Facts.Unknown.Units, "preflight has a finding for that")
}

func TestImagesUnknown(t *testing.T) {
	const running = "cri-socket|" + ContainerdSocket
	for name, c := range map[string]struct {
		facts []string
		want  bool
	}{
		"no runtime yet":          {},
		"one without images":      {facts: []string{running}},
		"a hung one":              {[]string{running, "unknown|images"}, true},
		"a stopped one":           {[]string{"unit|containerd.service inactive,enabled"}, true},
		"one that takes no image": {facts: []string{running, "unknown|images", "lacks|ctr"}},
	} {
		assert.Equal(t, c.want, nodeWith(t, c.facts...).ImagesUnknown(), name)
	}
}

func TestSilentFirewall(t *testing.T) {
	assert.Equal(t, []string{"firewalld"}, nodeWith(t, "unknown|firewalld", "unknown|images").Facts.Unknown.Firewalls)
}
