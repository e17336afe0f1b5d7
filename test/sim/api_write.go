package sim

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"
)

// write treats a subresource as its object, and a server-side apply as a merge.
func (c *Cluster) write(q *request) (any, *apierrors.StatusError) {
	resource := schema.GroupResource{Resource: q.resource}
	old := c.get(q.resource, q.namespace, q.name)
	deleted := metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusSuccess}
	contentType := types.PatchType(q.Header.Get("Content-Type"))
	switch {
	case q.Method == http.MethodDelete && q.name == "":
		for _, o := range c.matching(q) {
			c.delete(q.resource, o)
		}
		return deleted, nil
	case q.remainder == "exec":
		return nil, apierrors.NewBadRequest("the simulation runs nothing in pods")
	case q.Method == http.MethodPost, old == nil && contentType == types.ApplyYAMLPatchType:
		o := q.object()
		if c.get(q.resource, q.namespace, o.GetName()) != nil {
			return nil, apierrors.NewAlreadyExists(resource, o.GetName())
		}
		return c.put(q.resource, o), nil
	case old == nil:
		return nil, q.notFound()
	case q.Method == http.MethodDelete:
		c.delete(q.resource, old)
		return deleted, nil
	case q.Method == http.MethodPut:
		o := q.object()
		if version := o.GetResourceVersion(); version != "" && version != old.GetResourceVersion() {
			return nil, apierrors.NewConflict(resource, q.name, errors.New("the object has been modified"))
		}
		return c.put(q.resource, o), nil
	case contentType == types.StrategicMergePatchType:
		typed := must(scheme.Scheme.New(old.GroupVersionKind()))
		return c.put(q.resource, &object{Object: must(strategicpatch.StrategicMergeMapPatch(old.DeepCopy().Object, q.values(), typed))}), nil
	}
	return c.put(q.resource, &object{Object: merge(old.DeepCopy().Object, q.values())}), nil
}

func (q *request) object() *object {
	o := toObject(q.groupVersion, q.kind, q.values())
	o.SetNamespace(q.namespace)
	return o
}

func (q *request) values() (values map[string]any) {
	if strings.Contains(q.Header.Get("Content-Type"), "protobuf") {
		convert(must(runtime.Decode(scheme.Codecs.UniversalDeserializer(), q.body)), &values)
	} else {
		convert(json.RawMessage(must(utilyaml.ToJSON(q.body))), &values)
	}
	return values
}

// merge is a JSON merge patch.
func merge(values, patch map[string]any) map[string]any {
	if values == nil {
		values = map[string]any{}
	}
	for key, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(values, key)
		case map[string]any:
			inner, _ := values[key].(map[string]any)
			values[key] = merge(inner, value)
		default:
			values[key] = value
		}
	}
	return values
}
