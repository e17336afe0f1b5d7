package openyurt

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// Journals on hosts hold these names, so a step that is renamed must be released under its old name too.
func TestReleaseHubNamesTheHubsSteps(t *testing.T) {
	names := []string{"start-hub", "route-kubelet", "unroute-kubelet", "route-system-pods", "restart-containers", "renew-hub-certificate"}
	assert.Equal(t, script.ReleaseHub(names...), releaseHub())
	steps := []string{
		StartHub().Name, RouteKubelet().Name, UnrouteKubelet().Name, RouteSystemPods().Name, RestartContainers().Name, RenewHubCertificate().Name,
	}
	assert.Equal(t, names, steps)
	for _, name := range names {
		assert.NotContains(t, script.Text(script.ReleaseHub()), name, "the library knows no step")
	}
}
