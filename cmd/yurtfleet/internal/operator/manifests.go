package operator

import (
	"cmp"
	"fmt"
	"path"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/yurtfleet/yurtfleet/templates"
)

// DefaultImage is the name of the image that "make image" builds.
const DefaultImage = "localhost/yurtfleet:dev"

// Installation says how the operator is to be deployed.
type Installation struct {
	Namespace, Image string
	// Bundle, if set, is a folder on the masters.
	Bundle string
	// NodesOnly omits the permissions to install and remove OpenYurt itself.
	NodesOnly bool
	// NoDeployment omits the roles and the Deployment, for an operator that runs on a workstation.
	NoDeployment bool
}

// Manifests returns the YAML for kubectl apply.
func Manifests(i Installation) (string, error) {
	i.Namespace, i.Image = cmp.Or(i.Namespace, DefaultNamespace), cmp.Or(i.Image, DefaultImage)
	switch {
	case len(validation.IsDNS1123Label(i.Namespace)) > 0:
		return "", fmt.Errorf("%q cannot be a namespace's name", i.Namespace)
	case i.Bundle != "" && !path.IsAbs(i.Bundle):
		return "", fmt.Errorf("the bundle is %q, and must be an absolute path on the masters", i.Bundle)
	}
	data := struct {
		Installation
		Name, PolicyName, PolicyRule string
	}{i, name, policyName, policyRule}
	text := templates.Render("operator/resource.yaml", data)
	if !i.NoDeployment {
		text += templates.Render("operator/roles.yaml", data) + templates.Render("operator/deployment.yaml", data)
	}
	return text, nil
}
