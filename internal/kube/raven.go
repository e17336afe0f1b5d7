package kube

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

// GatewayLabel names a Node's Gateway.
const GatewayLabel = "raven.openyurt.io/gateway"

const managedBy = "app.kubernetes.io/managed-by"

// A Gateway is the spec of a Raven Gateway: the nodes of one network, some of which relay traffic for all.
type Gateway struct {
	ExposeType string `json:"exposeType,omitempty"`
	Proxy      struct {
		Replicas  int    `json:"Replicas"`
		HTTPSPort string `json:"proxyHTTPSPort,omitempty"`
	} `json:"proxyConfig"`
	Tunnel struct {
		Replicas int `json:"Replicas"`
	} `json:"tunnelConfig"`
	Endpoints []GatewayEndpoint `json:"endpoints"`
}

// A GatewayEndpoint is a node that may relay for its Gateway.
type GatewayEndpoint struct {
	NodeName string `json:"nodeName"`
	Type     string `json:"type"`
	UnderNAT bool   `json:"underNAT,omitempty"`
	PublicIP string `json:"publicIP,omitempty"`
}

func (c *Client) gateways() dynamic.ResourceInterface {
	return c.dynamic.Resource(schema.GroupVersionResource{Group: "raven.openyurt.io", Version: "v1beta1", Resource: "gateways"})
}

// Gateways returns the Gateways that PutGateway created, by name.
func (c *Client) Gateways(ctx context.Context) (map[string]Gateway, error) {
	list, err := c.gateways().List(ctx, metav1.ListOptions{LabelSelector: managedBy + "=" + FieldManager})
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	gateways := map[string]Gateway{}
	for _, object := range list.Items {
		var gateway Gateway
		if err := remarshal(object.Object["spec"], &gateway); err != nil {
			return nil, err
		}
		gateways[object.GetName()] = gateway
	}
	return gateways, nil
}

// PutGateway creates or updates a Gateway.
func (c *Client) PutGateway(ctx context.Context, name string, gateway Gateway) error {
	var object unstructured.Unstructured
	if err := remarshal(map[string]Gateway{"spec": gateway}, &object.Object); err != nil {
		return err
	}
	object.SetAPIVersion("raven.openyurt.io/v1beta1")
	object.SetKind("Gateway")
	object.SetName(name)
	object.SetLabels(map[string]string{managedBy: FieldManager})
	_, err := c.gateways().Apply(ctx, name, &object, metav1.ApplyOptions{FieldManager: FieldManager, Force: true})
	return err
}

// DeleteGateway removes a Gateway, if it exists.
func (c *Client) DeleteGateway(ctx context.Context, name string) error {
	return ignoreNotFound(c.gateways().Delete(ctx, name, metav1.DeleteOptions{}))
}

// IsNodeLocal reports whether the Service exists, and has the internal traffic policy Local.
func (c *Client) IsNodeLocal(ctx context.Context, service Workload) (bool, error) {
	found, err := c.typed.CoreV1().Services(service.Namespace).Get(ctx, service.Name, metav1.GetOptions{})
	if err != nil {
		return false, ignoreNotFound(err)
	}
	policy := found.Spec.InternalTrafficPolicy
	return policy != nil && *policy == corev1.ServiceInternalTrafficPolicyLocal, nil
}

// MakeNodeLocal waits for the Service, and sets its internal traffic policy to Local.
func (c *Client) MakeNodeLocal(ctx context.Context, service Workload) error {
	return pollUntil(ctx, func(ctx context.Context) (bool, error) {
		_, err := c.typed.CoreV1().Services(service.Namespace).Patch(ctx, service.Name, types.MergePatchType,
			[]byte(`{"spec": {"internalTrafficPolicy": "Local"}}`), metav1.PatchOptions{FieldManager: FieldManager})
		return err == nil, unlessTransient(ignoreNotFound(err))
	})
}

// RefreshDaemon annotates a DaemonSet's pods. Any change to a pod makes its kubelet reload its ConfigMaps now, rather
// than within a minute or two.
func (c *Client) RefreshDaemon(ctx context.Context, w Workload) error {
	pods, err := c.daemonPods(ctx, w, metav1.ListOptions{})
	if err != nil {
		return err
	}
	patch := []byte(`{"metadata": {"annotations": {"yurtfleet.io/refreshed": "` + time.Now().UTC().Format(time.RFC3339) + `"}}}`)
	return Each(ctx, pods, func(ctx context.Context, pod corev1.Pod) error {
		_, err := c.typed.CoreV1().Pods(w.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: FieldManager})
		return ignoreNotFound(err)
	})
}
