package inventory_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/inventory"
)

func TestOverrideEqualsWritingTheFile(t *testing.T) {
	inv := mustParse(t, "cluster: {name: a, kubernetes: 1.32.0, ignorePreflightErrors: Mem}\nhosts: {master: [m], edge: [e]}")
	require.NoError(t, inv.Override(inventory.Overrides{
		AdvertiseAddress: "10.0.0.1", BindPort: 8443, ImageRepository: "m.example", Kubernetes: "v1.33.1", OpenYurt: "none",
		PodCIDR: "10.1.0.0/16", ServiceCIDR: "10.2.0.0/16", IgnorePreflightErrors: list("Swap,NumCPU"),
	}))
	assert.Equal(t, mustParse(t, `
cluster:
  {name: a, kubernetes: 1.33.1, openyurt: none, bindPort: 8443, imageRepository: m.example,
   network: {podCIDR: 10.1.0.0/16, serviceCIDR: 10.2.0.0/16}, ignorePreflightErrors: [Mem, Swap, NumCPU]}
hosts: {master: [{address: m, advertiseAddress: 10.0.0.1}], edge: [e]}`), inv)
}

func TestBadOverridesAreAllReportedAndChangeNothing(t *testing.T) {
	const text = "hosts: {master: [a, b]}"
	inv := mustParse(t, text)
	err := inv.Override(inventory.Overrides{
		AdvertiseAddress: "10.0.0.1", BindPort: -1, Kubernetes: "1.32", OpenYurt: "1.7.0",
		PodCIDR: "10.96.0.0/24", IgnorePreflightErrors: list("Mem", "a b"),
	})
	for _, want := range []string{"exactly one master", "not a port", "no patch version", "overlaps", "holds 1 nodes", "preflight check"} {
		require.ErrorContains(t, err, want)
	}
	assert.Equal(t, mustParse(t, text), inv)
}
