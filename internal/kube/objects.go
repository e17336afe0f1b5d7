package kube

import (
	"context"
	"crypto/sha256"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
)

const digestAnnotation = "yurtfleet.io/digest"

// A Manifest is YAML for a few objects of built-in kinds, which are applied and removed together. Its last object is
// annotated with the digest of all, so one request shows whether they exist and are current.
type Manifest string

// A Presence is how much of a Manifest the cluster has.
type Presence int

// The values of Presence.
const (
	Absent Presence = iota
	Outdated
	Current
)

func (m Manifest) digest() string { return fmt.Sprintf("%x", sha256.Sum256([]byte(m))) }

func (c *Client) resourceOf(object *unstructured.Unstructured) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	return c.dynamic.Resource(resource).Namespace(object.GetNamespace())
}

// Find looks for the manifest in the cluster.
func (c *Client) Find(ctx context.Context, m Manifest) (Presence, error) {
	objects, err := ParseObjects(string(m))
	if err != nil {
		return Absent, err
	}
	last := &objects[len(objects)-1]
	found, err := c.resourceOf(last).Get(ctx, last.GetName(), metav1.GetOptions{})
	switch {
	case err != nil:
		return Absent, ignoreNotFound(err)
	case found.GetAnnotations()[digestAnnotation] != m.digest():
		return Outdated, nil
	}
	return Current, nil
}

// Apply creates or updates the manifest's objects.
func (c *Client) Apply(ctx context.Context, m Manifest) error {
	objects, err := ParseObjects(string(m))
	if err != nil {
		return err
	}
	objects[len(objects)-1].SetAnnotations(map[string]string{digestAnnotation: m.digest()})
	for _, object := range objects {
		options := metav1.ApplyOptions{FieldManager: FieldManager, Force: true}
		if _, err := c.resourceOf(&object).Apply(ctx, object.GetName(), &object, options); err != nil {
			return fmt.Errorf("write the %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

// Remove deletes the manifest's objects in order, so that Find still sees it if this is interrupted.
func (c *Client) Remove(ctx context.Context, m Manifest) error {
	objects, err := ParseObjects(string(m))
	if err != nil {
		return err
	}
	for _, object := range objects {
		if err := ignoreNotFound(c.resourceOf(&object).Delete(ctx, object.GetName(), metav1.DeleteOptions{})); err != nil {
			return fmt.Errorf("delete the %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}
