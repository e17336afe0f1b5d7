package smoke

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// checkCache fails if the hub's cache lacks something that a boot without the cloud needs.
func (r *nodeTest) checkCache(ctx context.Context) error {
	listing, err := r.n.Query(ctx, script.CachedObjects())
	if err != nil {
		return err
	}
	pods, err := r.api.PodsOn(ctx, r.Node)
	if err != nil {
		return err
	}
	lacking := missingFromCache(strings.Fields(string(listing)), r.Node, r.Name, pods)
	for _, unit := range []string{node.KubeletUnit, node.HubUnit} {
		if state, known := r.n.Facts.Units[unit]; known && !state.Enabled {
			lacking = append(lacking, unit+", which is not enabled")
		}
	}
	if lacking != nil {
		return fmt.Errorf("a boot without the cloud would lack %s", strings.Join(lacking, "; "))
	}
	return nil
}

// missingFromCache lists what the cache lacks. The test's own Service shows whether Services are kept up to date.
func missingFromCache(cached []string, nodeName, service string, pods []corev1.Pod) (lacking []string) {
	need := func(what, pattern string) {
		if !slices.Contains(lacking, what) && !slices.ContainsFunc(cached, func(file string) bool {
			matches, _ := path.Match(pattern, file) // Kubernetes' names have no wildcards
			return matches
		}) {
			lacking = append(lacking, what)
		}
	}
	need("its Node", "kubelet/nodes.v1.core/"+nodeName)
	need("the Services", "*/services.v1.core/kube-system/"+service)
	need("the Services' endpoints", "*/endpointslices.v1.discovery.k8s.io/kube-system/"+service+"-*")
	for _, pod := range pods {
		if _, isStatic := pod.Annotations[corev1.MirrorPodAnnotationKey]; isStatic || pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil {
			continue
		}
		needOf := func(kind, resource, name string) {
			need("the "+kind+" "+pod.Namespace+"/"+name, path.Join("kubelet", resource+".v1.core", pod.Namespace, name))
		}
		needOf("pod", "pods", pod.Name)
		for _, reference := range kube.ReferencesOf(&pod.Spec) {
			if reference.Required {
				needOf(reference.Kind, strings.ToLower(reference.Kind)+"s", reference.Name)
			}
		}
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			if container.ImagePullPolicy == corev1.PullAlways {
				lacking = append(lacking, fmt.Sprintf("the image of %s/%s, whose imagePullPolicy is Always", pod.Namespace, pod.Name))
			}
		}
	}
	return lacking
}
