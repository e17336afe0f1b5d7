package sim

import (
	"crypto/x509"
	"encoding/pem"

	appsv1 "k8s.io/api/apps/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// BrokenImage is one whose pods of a DaemonSet never turn ready.
const BrokenImage = "broken.invalid/broken:1"

// complete adds what the API's defaults and its controllers would, without their delay. A Deployment has no pods, and is always available.
func (c *Cluster) complete(resource string, o *object) {
	switch resource {
	case "secrets":
		plain, _, _ := unstructured.NestedStringMap(o.Object, "stringData")
		for key, value := range plain {
			setField(o, encode(value), "data", key)
		}
		delete(o.Object, "stringData")
	case "pods":
		if metav1.GetControllerOf(o) == nil {
			o.Object["status"] = map[string]any{"phase": "Running", "podIP": "127.16.0.1", "conditions": []any{map[string]any{"type": "Ready", "status": "True"}}}
		}
	case "services":
		setField(o, "10.96.0.99", "spec", "clusterIP")
	case "deployments":
		replicas, found, _ := unstructured.NestedInt64(o.Object, "spec", "replicas")
		if !found {
			replicas = 1
		}
		setField(o, replicas, "spec", "replicas")
		o.Object["status"] = map[string]any{"observedGeneration": o.GetGeneration(), "replicas": replicas, "updatedReplicas": replicas, "availableReplicas": replicas}
	case "daemonsets": // no pod here is ever of an earlier generation
		setField(o, "1", "metadata", "annotations", appsv1.DeprecatedTemplateGeneration)
		o.Object["status"] = map[string]any{"observedGeneration": o.GetGeneration(), "numberReady": int64(1)}
	case "customresourcedefinitions":
		setField(o, []any{map[string]any{"type": "Established", "status": "True"}}, "status", "conditions")
	case "certificatesigningrequests":
		var request certificatesv1.CertificateSigningRequest
		if convert(o, &request); len(request.Status.Conditions) > 0 {
			block, _ := pem.Decode(request.Spec.Request)
			parsed := must(x509.ParseCertificateRequest(block.Bytes))
			setField(o, encode(c.ca.sign(parsed.PublicKey, parsed.Subject.CommonName)), "status", "certificate")
		}
	}
}

// react keeps each DaemonSet's pods as its controller and the kubelets would.
func (c *Cluster) react(kind watch.EventType, resource string, o *object) {
	switch {
	case resource == "nodes":
		for _, daemonSet := range c.list("daemonsets") {
			c.runDaemon(daemonSet, o.GetName())
		}
	case resource == "daemonsets" && kind == watch.Deleted:
		for _, pod := range c.list("pods") {
			if metav1.IsControlledBy(pod, o) {
				c.delete("pods", pod)
			}
		}
	case resource == "daemonsets":
		for _, node := range c.list("nodes") {
			c.runDaemon(o, node.GetName())
		}
	case resource == "pods" && kind == watch.Deleted:
		if owner := metav1.GetControllerOf(o); owner != nil && c.get("daemonsets", o.GetNamespace(), owner.Name) != nil {
			c.runDaemon(c.get("daemonsets", o.GetNamespace(), owner.Name), field(o, "spec", "nodeName"))
		}
	}
}

// runDaemon brings one node's pod in line. It is ready while its Node is, and its host is on.
func (c *Cluster) runDaemon(owner *object, nodeName string) {
	var daemonSet appsv1.DaemonSet
	var node corev1.Node
	convert(owner, &daemonSet)
	found := c.get("nodes", "", nodeName)
	if found == nil {
		return
	}
	convert(found, &node)
	template := daemonSet.Spec.Template
	pod := corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name, pod.Spec.NodeName = daemonSet.Namespace, daemonSet.Name+"-"+nodeName, nodeName
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(&daemonSet, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))}
	pod.Labels["pod-template-generation"] = "1"
	fits, _ := nodeaffinity.GetRequiredNodeAffinity(&pod).Match(&node) // a bad selector fits no node
	ready := corev1.ConditionFalse
	if status := node.Status; len(status.Addresses) > 0 && status.Conditions[0].Status == corev1.ConditionTrue && !c.world.hostAt(status.Addresses[0].Address).off &&
		pod.Spec.Containers[0].Image != BrokenImage {
		ready = corev1.ConditionTrue
	}
	if old := c.get("pods", pod.Namespace, pod.Name); old != nil {
		image := pod.Spec.Containers[0].Image
		pod = corev1.Pod{}
		convert(old, &pod)
		if rolls := daemonSet.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType; !fits || (rolls && pod.Spec.Containers[0].Image != image) {
			c.delete("pods", old)
			return
		}
		if pod.Status.Conditions[0].Status == ready {
			return
		}
	}
	if fits {
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}}
		c.put("pods", toObject("v1", "Pod", &pod))
	}
}
