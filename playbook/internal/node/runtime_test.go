package node

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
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
	const running = "cri-socket|" + facts.ContainerdSocket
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

func TestFindRuntime(t *testing.T) {
	const crio, running = "unix:///run/crio/crio.sock", "cri-socket|" + facts.ContainerdSocket
	for name, c := range map[string]struct {
		facts         []string
		chosen, cause string
		want          Runtime
	}{
		"bare":                {want: Runtime{facts.ContainerdSocket, true, true}},
		"ours":                {facts: []string{running, "journal|format|1", "journal|path|" + ContainerdBinary + "|-|s"}, want: Runtime{facts.ContainerdSocket, true, true}},
		"theirs":              {facts: []string{running}, want: Runtime{facts.ContainerdSocket, false, true}},
		"theirs, stopped":     {facts: []string{"unit|containerd.service inactive,disabled"}, want: Runtime{facts.ContainerdSocket, false, true}},
		"theirs, with no ctr": {facts: []string{running, "lacks|ctr"}, want: Runtime{Socket: facts.ContainerdSocket}},
		"another":             {facts: []string{"cri-socket|" + crio}, want: Runtime{Socket: crio}},
		"two":                 {facts: []string{running, "cri-socket|" + crio}, cause: "choose one with criSocket"},
		"two, one chosen":     {facts: []string{running, "cri-socket|" + crio}, chosen: crio, want: Runtime{Socket: crio}},
		"chosen, but absent":  {chosen: crio, cause: "no container runtime listens"},
	} {
		runtime, err := (&Node{Host: &inventory.Host{CRISocket: c.chosen}, Facts: *factsOf(t, c.facts...)}).FindRuntime()
		if c.cause != "" {
			require.ErrorContains(t, err, c.cause, name)
		} else {
			require.NoError(t, err, name)
		}
		assert.Equal(t, c.want, runtime, name)
	}
}

// factsOf parses lines in which | stands for a tab.
func factsOf(t *testing.T, lines ...string) *facts.Facts {
	t.Helper()
	parsed, err := facts.Parse(strings.ReplaceAll(strings.Join(lines, "\n"), "|", "\t"))
	require.NoError(t, err)
	return &parsed
}
