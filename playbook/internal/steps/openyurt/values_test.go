package openyurt

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/overlay"
)

func TestOurManagerValuesBeatTheUsers(t *testing.T) {
	c := cluster.New(&inventory.Inventory{Cluster: inventory.Cluster{ManagerValues: inventory.Overlay{
		"log": map[string]any{"level": 2}, "image": map[string]any{"pullSecrets": []any{"a"}}, "nodeServant": nil, "replicaCount": 9,
	}}}, 0)
	c.Wanted = c.AsFound()
	c.Spec = cluster.Spec{OpenYurt: "1.7.1", OpenYurtRepository: "r.test"}
	assert.JSONEq(t, `{"log": {"level": 2}, "replicaCount": 2, "disableIndependentWebhooks": "endpoints,endpointslice",
		"image": {"registry": "r.test", "tag": "v1.7.1", "pullSecrets": ["a"]}, "nodeServant": {"image": {"registry": "r.test", "tag": "v1.7.1"}}}`,
		overlay.JSON(managerRelease(c, managerValues(c, 2)).Values))
}
