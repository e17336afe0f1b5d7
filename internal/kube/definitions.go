package kube

import (
	"context"
	"fmt"

	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func definitionResource(object *unstructured.Unstructured) (schema.GroupVersionResource, bool) {
	switch object.GroupVersionKind() {
	case definitions().GroupVersion().WithKind("CustomResourceDefinition"):
		return definitions(), true
	case corev1.SchemeGroupVersion.WithKind("Namespace"):
		return corev1.SchemeGroupVersion.WithResource("namespaces"), true
	}
	return schema.GroupVersionResource{}, false
}

// applyDefinitions makes or updates what a chart has under crds/, and waits until the API serves it.
// Fields that others have added stay, such as the CA of a conversion webhook.
func (c *Client) applyDefinitions(ctx context.Context, chart *chartv2.Chart) error {
	var all []unstructured.Unstructured
	for _, file := range chart.CRDObjects() {
		objects, err := ParseObjects(string(file.File.Data))
		if err != nil {
			return fmt.Errorf("read the chart's %s: %w", file.Name, err)
		}
		for _, object := range objects {
			if _, isDefinition := definitionResource(&object); !isDefinition {
				return fmt.Errorf("the chart's %s has a %s of %s, where a CRD should be",
					file.Name, object.GetKind(), object.GetAPIVersion())
			}
		}
		all = append(all, objects...)
	}
	return Each(ctx, all, c.applyDefinition)
}

func (c *Client) applyDefinition(ctx context.Context, object unstructured.Unstructured) error {
	name := object.GetName()
	resource, _ := definitionResource(&object)
	unstructured.RemoveNestedField(object.Object, "status")
	if _, err := c.dynamic.Resource(resource).Apply(ctx, name, &object, metav1.ApplyOptions{FieldManager: FieldManager, Force: true}); err != nil {
		return fmt.Errorf("apply the %s %s: %w", object.GetKind(), name, err)
	}
	if resource != definitions() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, hookTimeout)
	defer cancel()
	if err := pollUntil(ctx, func(ctx context.Context) (bool, error) { return c.isEstablished(ctx, name) }); err != nil {
		return fmt.Errorf("wait for the API to serve %s: %w", name, err)
	}
	return nil
}

func (c *Client) isEstablished(ctx context.Context, definition string) (bool, error) {
	object, err := c.dynamic.Resource(definitions()).Get(ctx, definition, metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	var crd struct {
		Status struct{ Conditions []metav1.Condition }
	}
	err = remarshal(object, &crd)
	return meta.IsStatusConditionTrue(crd.Status.Conditions, "Established"), err
}
