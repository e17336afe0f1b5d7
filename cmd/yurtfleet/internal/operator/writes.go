package operator

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/yurtfleet/yurtfleet/internal/kube"
)

// A patchOperation is one step of a JSON patch.
type patchOperation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// patchResource patches the YurtCluster and waits until the cache shows it, so that the next round does not repeat it.
func (r *round) patchResource(ctx context.Context, operations []patchOperation, subresources ...string) error {
	patch, err := json.Marshal(append([]patchOperation{{"test", "/metadata/uid", r.resource.UID}}, operations...))
	if err != nil {
		return err
	}
	written, err := r.dynamic.Resource(kube.YurtClusters()).Patch(ctx, resourceName, types.JSONPatchType, patch,
		metav1.PatchOptions{FieldManager: kube.FieldManager}, subresources...)
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return fmt.Errorf("update the YurtCluster: %w", err)
	}
	return awaitCached(ctx, r.watches.resources, written)
}

func (r *round) setFinalizer(ctx context.Context, wanted bool) error {
	found := r.resource.Finalizers
	if slices.Contains(found, finalizer) == wanted {
		return nil
	}
	edited := slices.DeleteFunc(append([]string{}, found...), func(name string) bool { return name == finalizer })
	if wanted {
		edited = append(edited, finalizer)
	}
	var operations []patchOperation
	if len(found) > 0 { // do not overwrite a finalizer that was added meanwhile
		operations = append(operations, patchOperation{"test", "/metadata/finalizers", found})
	}
	return r.patchResource(ctx, append(operations, patchOperation{"add", "/metadata/finalizers", edited}))
}

// stamp sets the operator's annotation on a Node, or with an empty value removes it.
func (r *round) stamp(ctx context.Context, name, value string) error {
	if node := r.watches.node(name); node == nil || node.Annotations[stampAnnotation] == value {
		return nil
	}
	annotations := map[string]*string{stampAnnotation: nil}
	if value != "" {
		annotations[stampAnnotation] = &value
	}
	patch, _ := json.Marshal(map[string]map[string]map[string]*string{"metadata": {"annotations": annotations}}) // strings always marshal
	written, err := r.typed.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, patch,
		metav1.PatchOptions{FieldManager: kube.FieldManager})
	if err != nil {
		return fmt.Errorf("annotate the Node %s: %w", name, err)
	}
	return awaitCached(ctx, r.watches.nodeCache, written)
}

func (r *round) event(kind, reason, message string) {
	r.log.Info(reason, "message", message)
	resource := &corev1.ObjectReference{
		APIVersion: kube.YurtClusters().GroupVersion().String(), Kind: "YurtCluster", Name: resourceName, UID: r.resource.UID,
	}
	r.recorder.Eventf(resource, kind, reason, "%.*s", messageLimit, message)
}
