package node

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
)

func TestPortsAreThoseOfTheNetworkThatRuns(t *testing.T) {
	healthPorts := func(c *cluster.Cluster) (found []string) {
		for _, port := range (&Node{Host: &inventory.Host{Role: inventory.Master}, Cluster: c}).Ports() {
			if port.Number == 8081 || port.Number == 10252 || port.Number == 9099 {
				found = append(found, port.String())
			}
		}
		return found
	}
	built, err := cluster.NewSpec(inventory.Cluster{})
	require.NoError(t, err)
	assert.Equal(t, []string{"10252/tcp"}, healthPorts(&cluster.Cluster{Wanted: cluster.Wanted{Spec: built}}))
	assert.Equal(t, []string{"8081/tcp"}, healthPorts(&cluster.Cluster{Wanted: cluster.Wanted{Spec: cluster.Spec{CNI: inventory.Flannel}}}), "a record without the port")
	assert.Empty(t, healthPorts(&cluster.Cluster{Wanted: cluster.Wanted{Spec: cluster.Spec{CNI: inventory.Bridge}}}))

	foreign := &cluster.Cluster{Wanted: cluster.Wanted{Spec: cluster.Spec{CNI: inventory.Flannel, Foreign: true}}}
	foreign.Found.Network.HostPorts = []corev1.ContainerPort{{HostPort: 9099, Protocol: corev1.ProtocolTCP}}
	assert.Equal(t, []string{"9099/tcp"}, healthPorts(foreign))
}

func TestInboundPortsOfAMaster(t *testing.T) {
	wanted := cluster.Wanted{Spec: cluster.Spec{BindPort: 6443, CNI: inventory.Flannel}, Masters: make([]cluster.Master, 2)}
	n := &Node{Host: &inventory.Host{Role: inventory.Master}, Cluster: &cluster.Cluster{Wanted: wanted}}
	assert.Equal(t, "[6443/tcp 2379/tcp 2380/tcp 10250/tcp 8472/udp]", fmt.Sprint(n.InboundPorts()))
}
