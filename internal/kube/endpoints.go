package kube

import (
	"context"
	"fmt"
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"
)

const (
	// TopologyAnnotation on a Service has each hub show only the endpoints of its own node or pool.
	TopologyAnnotation = "openyurt.io/topologyKeys"
	// HandWrittenSlices selects the EndpointSlices that Kubernetes has not made from a Service's pods.
	HandWrittenSlices = discoveryv1.LabelManagedBy + "!=endpointslice-controller.k8s.io"

	refreshAnnotation = "yurtfleet.io/refresh"
)

// Topologies are the values of TopologyAnnotation that a hub acts on.
func Topologies() []string {
	return []string{"kubernetes.io/hostname", "kubernetes.io/zone", "openyurt.io/nodepool"}
}

// eachItem calls visit for each listed object, fetching a page at a time.
func eachItem[Item any, List runtime.Object](
	ctx context.Context, list func(context.Context, metav1.ListOptions) (List, error), selector string, visit func(Item),
) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	return pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: selector}, func(object runtime.Object) error {
		if item, ok := object.(Item); ok {
			visit(item)
		}
		return nil
	})
}

// servicesWith returns the Services that have a matching endpoint in one of the selected slices.
func (c *Client) servicesWith(ctx context.Context, selector string, matches func(discoveryv1.Endpoint) bool) (map[Workload]bool, error) {
	services := map[Workload]bool{}
	err := eachItem(ctx, c.typed.DiscoveryV1().EndpointSlices("").List, selector, func(slice *discoveryv1.EndpointSlice) {
		if name := slice.Labels[discoveryv1.LabelServiceName]; name != "" && slices.ContainsFunc(slice.Endpoints, matches) {
			services[Workload{Namespace: slice.Namespace, Name: name}] = true
		}
	})
	return services, err
}

// ServicesThatCrashHubs returns the Services that have a topology annotation, and also an endpoint without a node in
// one of the selected slices.
func (c *Client) ServicesThatCrashHubs(ctx context.Context, selector string) ([]Workload, error) {
	suspects, err := c.servicesWith(ctx, selector, func(endpoint discoveryv1.Endpoint) bool { return endpoint.NodeName == nil })
	if err != nil || len(suspects) == 0 {
		return nil, err
	}
	var found []Workload
	list := c.metadata.Resource(corev1.SchemeGroupVersion.WithResource("services")).List
	err = eachItem(ctx, list, "", func(object *metav1.PartialObjectMetadata) {
		service := Workload{Namespace: object.Namespace, Name: object.Name}
		if suspects[service] && slices.Contains(Topologies(), object.Annotations[TopologyAnnotation]) {
			found = append(found, service)
		}
	})
	return found, err
}

// DropTopology takes TopologyAnnotation off a Service.
func (c *Client) DropTopology(ctx context.Context, service Workload) error {
	return c.annotateService(ctx, service, TopologyAnnotation, "null")
}

// RefreshEndpoints makes Kubernetes recompute the endpoints of each Service that lists an unready pod as ready. It does
// that only when the Service or one of its pods changes, so we set an annotation and remove it again.
func (c *Client) RefreshEndpoints(ctx context.Context) error {
	unready := map[types.UID]bool{}
	err := eachItem(ctx, c.typed.CoreV1().Pods("").List, "", func(pod *corev1.Pod) {
		unready[pod.UID] = !slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
			return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
		})
	})
	if err != nil {
		return err
	}
	services, err := c.servicesWith(ctx, "", func(endpoint discoveryv1.Endpoint) bool {
		ready := endpoint.Conditions.Ready
		return endpoint.TargetRef != nil && unready[endpoint.TargetRef.UID] && ready != nil && *ready
	})
	if err != nil {
		return err
	}
	return Each(ctx, slices.Collect(maps.Keys(services)), func(ctx context.Context, service Workload) error {
		for _, value := range []string{`"now"`, "null"} {
			if err := c.annotateService(ctx, service, refreshAnnotation, value); err != nil {
				return err
			}
		}
		return nil
	})
}

// annotateService sets a Service's annotation. The value is JSON, and null removes it.
func (c *Client) annotateService(ctx context.Context, service Workload, key, value string) error {
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %s}}}`, key, value)
	_, err := c.typed.CoreV1().Services(service.Namespace).Patch(ctx, service.Name, types.MergePatchType, patch,
		metav1.PatchOptions{FieldManager: FieldManager})
	if ignoreNotFound(err) != nil {
		return fmt.Errorf("annotate the Service %s/%s: %w", service.Namespace, service.Name, err)
	}
	return nil
}

// AwaitNoEndpointWebhooks returns once yurt-manager has withdrawn its webhooks for Endpoints and EndpointSlices.
func (c *Client) AwaitNoEndpointWebhooks(ctx context.Context) error {
	isForEndpoints := func(rule admissionv1.RuleWithOperations) bool {
		return slices.Contains(rule.Resources, "endpoints") || slices.Contains(rule.Resources, "endpointslices")
	}
	return pollUntil(ctx, func(ctx context.Context) (bool, error) {
		const name = "yurt-manager-mutating-webhook-configuration"
		config, err := c.typed.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return false, unlessTransient(err)
		}
		return !slices.ContainsFunc(config.Webhooks, func(webhook admissionv1.MutatingWebhook) bool {
			return slices.ContainsFunc(webhook.Rules, isForEndpoints)
		}), nil
	})
}
