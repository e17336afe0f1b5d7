package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/templates"
)

func TestTheOperatorMayWriteEachSlicePolicy(t *testing.T) {
	policies, err := kube.ParseObjects(string(SlicePolicy()))
	require.NoError(t, err)
	roles := templates.Render("operator/roles.yaml", struct {
		Name, Namespace, PolicyName string
		NodesOnly                   bool
	}{})
	for _, policy := range policies {
		assert.Regexp(t, `resourceNames: \[.*\b`+policy.GetName()+`\b.*\]\n +verbs: \[get, create, patch, delete\]`, roles)
	}
}
