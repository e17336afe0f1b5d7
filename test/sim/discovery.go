package sim

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// kinds returns what the API serves, by group and version. A kind that starts with * has no namespace.
func (c *Cluster) kinds() map[string][]string {
	kinds := map[string][]string{
		"v1":                              {"*Node", "*Namespace", "Pod", "Service", "ServiceAccount", "ConfigMap", "Secret", "Event"},
		"apps/v1":                         {"Deployment", "DaemonSet", "StatefulSet", "ControllerRevision"},
		"batch/v1":                        {"Job"},
		"coordination.k8s.io/v1":          {"Lease"},
		"discovery.k8s.io/v1":             {"EndpointSlice"},
		"certificates.k8s.io/v1":          {"*CertificateSigningRequest"},
		"apiextensions.k8s.io/v1":         {"*CustomResourceDefinition"},
		"rbac.authorization.k8s.io/v1":    {"*ClusterRole", "*ClusterRoleBinding", "Role", "RoleBinding"},
		"admissionregistration.k8s.io/v1": {"*ValidatingAdmissionPolicy", "*ValidatingAdmissionPolicyBinding", "*MutatingWebhookConfiguration"},
	}
	for _, definition := range c.objects["customresourcedefinitions"] {
		for _, version := range definition.Object["spec"].(map[string]any)["versions"].([]any) {
			groupVersion := field(definition, "spec", "group") + "/" + version.(map[string]any)["name"].(string)
			kinds[groupVersion] = append(kinds[groupVersion], "*"+field(definition, "spec", "names", "kind"))
		}
	}
	return kinds
}

func (c *Cluster) resources(groupVersion string) (resources []metav1.APIResource) {
	for _, kind := range c.kinds()[groupVersion] {
		kind, global := strings.CutPrefix(kind, "*")
		plural := resourceOf(kind)
		resources = append(resources, metav1.APIResource{Name: plural, Kind: kind, Namespaced: !global, Verbs: []string{"get", "list", "watch", "create", "update", "patch", "delete"}})
	}
	return resources
}

func resourceOf(kind string) string {
	if kind == "Gateway" { // which the guess would spell with -ies
		return "gateways"
	}
	plural, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: kind})
	return plural.Resource
}

func (c *Cluster) groups() *metav1.APIGroupList {
	list := &metav1.APIGroupList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroupList"}}
	for groupVersion := range c.kinds() {
		group, version, isNamed := strings.Cut(groupVersion, "/")
		if !isNamed {
			continue
		}
		served := metav1.GroupVersionForDiscovery{GroupVersion: groupVersion, Version: version}
		if i := slices.IndexFunc(list.Groups, func(g metav1.APIGroup) bool { return g.Name == group }); i >= 0 {
			list.Groups[i].Versions = append(list.Groups[i].Versions, served)
		} else {
			list.Groups = append(list.Groups, metav1.APIGroup{Name: group, Versions: []metav1.GroupVersionForDiscovery{served}, PreferredVersion: served})
		}
	}
	return list
}
