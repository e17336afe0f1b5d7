package cluster

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/inventory"
)

// Running clusters hold records like this one, so it must never be edited.
const format1 = `{"format":1,"name":"shops","kubernetes":"1.34.3","openyurt":"1.7.0","endpoint":"api.test:443","bindPort":6443,
"cni":"flannel","podCIDR":"10.244.0.0/16","nodeMaskSize":24,"serviceCIDR":"10.96.0.0/12","imageRepository":"k.test",
"openyurtRepository":"o.test","flannelRepository":"f.test","etcdTag":"3.6.5-0","corednsTag":"v1.12.1", "containerd": "2.2.7", "runc": "1.4.3", "cniPlugins": "1.9.1"}`

func TestParseSpec(t *testing.T) {
	spec, err := parseRecord[Spec](format1, specFormat)
	require.NoError(t, err)
	written, err := json.Marshal(spec)
	require.NoError(t, err)
	assert.JSONEq(t, format1, string(written))

	for record, cause := range map[string]string{`{"format":2,"name":{}}`: "use a newer yurtfleet", `{"format":`: "is damaged"} {
		_, err := parseRecord[Spec](record, specFormat)
		assert.ErrorContains(t, err, cause)
	}
}

func TestConflicts(t *testing.T) {
	spec, err := parseRecord[Spec](format1, specFormat)
	require.NoError(t, err)
	require.NoError(t, spec.Conflicts(inventory.Cluster{}), "an omitted setting keeps what runs")
	require.NoError(t, spec.Conflicts(inventory.Cluster{Name: "shops", Kubernetes: "1.34.3"}))
	assert.ErrorContains(t, spec.Conflicts(inventory.Cluster{OpenYurt: inventory.None, Network: inventory.Network{NodeMaskSize: 25}}),
		"cluster.openyurt is none, but the cluster runs with 1.7.0\ncluster.network.nodeMaskSize is 25, but the cluster runs with 24\nhint: ")
}

func TestMasterLists(t *testing.T) {
	c := Cluster{Wanted: Wanted{Spec: Spec{Name: "shops", BindPort: 6443}, Masters: []Master{
		{Name: "m1", Address: "10.0.0.1", PublicAddress: "m1.test", PublicIP: "203.0.113.1"}, {Name: "m2", Address: "10.0.0.2"},
	}}}
	assert.Equal(t, []string{"10.0.0.2", "10.0.0.1"}, c.MasterIPs("m2", inventory.Master))
	assert.Equal(t, []string{"10.0.0.1", "10.0.0.2"}, c.MasterIPs("c", inventory.Cloud))
	assert.Equal(t, []string{"203.0.113.1", "10.0.0.2"}, c.MasterIPs("e", inventory.Edge))
	assert.Equal(t, []string{"https://10.0.0.1:6443", "https://10.0.0.2:6443"}, c.ServerURLs(inventory.Cloud))
	assert.Equal(t, []string{"https://m1.test:6443", "https://10.0.0.2:6443"}, c.ServerURLs(inventory.Edge))
	assert.Equal(t, []string{"10.0.0.1", "10.0.0.2", "m1.test", "shops.yurtfleet.internal"}, c.CertSANs())
	c.Spec.Endpoint = "api.test:443"
	assert.Equal(t, []string{"https://api.test:443"}, c.ServerURLs(inventory.Edge))
}
