package operator

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"
)

func documents[T any](t *testing.T, i Installation, kinds ...string) (found []T) {
	text, err := Manifests(i)
	require.NoError(t, err)
	for document := range strings.SplitSeq(text, "\n---\n") {
		var head struct{ Kind string }
		require.NoError(t, yaml.Unmarshal([]byte(document), &head), document)
		if slices.Contains(kinds, head.Kind) {
			var object T
			require.NoError(t, yaml.UnmarshalStrict([]byte(document), &object))
			found = append(found, object)
		}
	}
	require.NotEmpty(t, found)
	return found
}

func TestRolesNameEachRight(t *testing.T) {
	verbs := func(i Installation) (all []string) {
		for _, role := range documents[rbacv1.ClusterRole](t, i, "Role", "ClusterRole") {
			for _, rule := range role.Rules {
				assert.NotContains(t, slices.Concat(rule.APIGroups, rule.Resources, rule.Verbs), "*")
				if i.NodesOnly && slices.Contains(rule.Resources, "secrets") {
					assert.Equal(t, "true", role.Namespace)
				}
				all = append(all, rule.Verbs...)
			}
		}
		return all
	}
	assert.Contains(t, verbs(Installation{Bundle: "/a: b"}), "escalate")
	for _, verb := range []string{"escalate", "bind", "impersonate"} {
		assert.NotContains(t, verbs(Installation{NodesOnly: true, Namespace: "true"}), verb)
	}
}

func TestTheShippedPolicyCountsAndAWeakenedOneDoesNot(t *testing.T) {
	policy := documents[admissionv1.ValidatingAdmissionPolicy](t, Installation{NoDeployment: true}, "ValidatingAdmissionPolicy")[0].Spec
	binding := documents[admissionv1.ValidatingAdmissionPolicyBinding](t, Installation{}, "ValidatingAdmissionPolicyBinding")[0].Spec
	assert.True(t, isEnforced(policy, binding))

	warns := binding
	warns.ValidationActions = []admissionv1.ValidationAction{admissionv1.Warn}
	assert.False(t, isEnforced(policy, warns))
	policy.Validations[0].Expression = "true"
	assert.False(t, isEnforced(policy, binding))
}
