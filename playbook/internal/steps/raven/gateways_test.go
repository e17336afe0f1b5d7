package raven

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
)

func labelled(name, isEdge, pool, gateway string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{kube.EdgeLabel: isEdge, kube.PoolLabel: pool, kube.GatewayLabel: gateway}}}
}

func gatewayOf(nodes ...string) (gateway kube.Gateway) {
	gateway.Proxy.Replicas = 1
	for _, name := range nodes {
		gateway.Endpoints = append(gateway.Endpoints, kube.GatewayEndpoint{NodeName: name, Type: "proxy", UnderNAT: true})
	}
	return gateway
}

func TestLayout(t *testing.T) {
	hosts := []inventory.Host{
		{Name: "c", Role: inventory.Cloud, Pool: "cloud"}, {Name: "b1", Pool: "berlin", Site: "b"}, {Name: "b2", Pool: "berlin", Site: "b"},
		{Name: "van", Pool: "vans", Site: "x"}, {Name: "van2", Pool: "vans", Site: "y"}, {Name: "lone", Pool: "edge"},
	}
	nodes := []*corev1.Node{
		labelled("m", "false", "", cluster.CloudGateway), labelled("c", "false", "cloud", ""),
		labelled("b2", "true", "berlin", ""), labelled("b1", "true", "berlin", "theirs"),
		labelled("van", "true", "vans", "vans"), labelled("lone", "true", "edge", ""), labelled("unlisted", "true", "oslo", "oslo"),
	}
	found := map[string]kube.Gateway{"oslo": gatewayOf("unlisted"), "vans": gatewayOf("van")}
	l := layoutOf(hosts, []cluster.Master{{Name: "m", PublicIP: "203.0.113.1"}}, nodes, found)
	assert.Equal(t, map[string]string{"m": cluster.CloudGateway, "c": cluster.CloudGateway, "b1": "berlin", "b2": "berlin", "unlisted": "oslo"}, l.members)
	assert.Equal(t, []kube.GatewayEndpoint{{NodeName: "m", Type: "proxy", PublicIP: "203.0.113.1"}}, l.gateways[cluster.CloudGateway].Endpoints)

	found[cluster.CloudGateway] = l.gateways[cluster.CloudGateway]
	gateways, relabelled := l.changes(found, nodes)
	assert.Equal(t, []string{"berlin", "vans"}, gateways)
	assert.Equal(t, []string{"c", "b2", "van"}, relabelled)
}

func TestNoLabelEarnsANodeAPart(t *testing.T) {
	hosts := []inventory.Host{{Name: "b1", Pool: "berlin", Site: "b"}, {Name: "p1", Pool: "paris", Site: "p"}, {Pool: "rome", Site: "r"}}
	nodes := []*corev1.Node{
		labelled("b1", "true", "berlin", "berlin"), labelled("delisted", "true", "berlin", "berlin"), labelled("p1", "true", "berlin", "berlin"),
		labelled("stranger", "true", "oslo", "oslo"), labelled("as-cloud", "false", "cloud", ""),
		labelled("silent", "true", "rome", "rome"), labelled("newcomer", "true", "rome", "rome"),
	}
	l := layoutOf(hosts, nil, nodes, map[string]kube.Gateway{"berlin": gatewayOf("b1", "delisted"), "rome": gatewayOf("silent")})
	assert.Equal(t, map[string]string{"b1": "berlin", "silent": "rome"}, l.members, "a host that has not told its name keeps its part")
	assert.Equal(t, gatewayOf("b1"), l.gateways["berlin"])
}
