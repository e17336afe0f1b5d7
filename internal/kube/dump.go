package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// Dump returns the list that the API has at a path, as YAML. It goes page by page, as converting a list takes many times its size in memory.
func (c *Client) Dump(ctx context.Context, path string) ([]byte, error) {
	const pageSize = "250"
	var items []byte
	for next := ""; ; {
		request := c.typed.Discovery().RESTClient().Get().AbsPath(path).Param("limit", pageSize).Param("continue", next)
		body, err := request.SetHeader("Accept", "application/json").DoRaw(ctx)
		if err != nil {
			return nil, err
		}
		var page unstructured.UnstructuredList
		if err := page.UnmarshalJSON(body); err != nil {
			return nil, err
		}
		if items, err = appendItems(items, page.Items); err != nil {
			return nil, err
		}
		if next = page.GetContinue(); next != "" {
			continue
		}
		if items == nil {
			return yaml.Marshal(&page)
		}
		head, err := yaml.Marshal(page.Object)
		return append(append(head, "items:\n"...), items...), err
	}
}

func appendItems(text []byte, items []unstructured.Unstructured) ([]byte, error) {
	for _, item := range items {
		item.SetManagedFields(nil)
		// The last-applied annotation repeats the object on one line, where secrets could not be masked.
		unstructured.RemoveNestedField(item.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
		entry, err := yaml.Marshal([]any{item.Object})
		if err != nil {
			return nil, err
		}
		text = append(text, entry...)
	}
	return text, nil
}
