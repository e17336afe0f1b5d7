package cluster

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/templates"
)

// EndpointWebhooks are those of yurt-manager's that mark every endpoint on an autonomous node ready, whether it is or not.
const EndpointWebhooks = "endpoints,endpointslice"

// ServiceFacts are about what keeps the endpoints of Services true, and harmless to the hubs.
type ServiceFacts struct {
	// ManagerMarksReady is true if yurt-manager runs with the EndpointWebhooks.
	ManagerMarksReady bool
	SlicePolicy       kube.Presence
	// CrashingHubs are the Services that the SlicePolicy would have refused.
	CrashingHubs []kube.Workload
	// Forbidden is true for an operator that may only see to nodes.
	Forbidden bool
}

// SlicePolicy refuses the EndpointSlices and Services that would crash the hubs.
func SlicePolicy() kube.Manifest {
	return kube.Manifest(templates.Render("cluster/slice-policy.yaml", struct {
		Annotation string
		Topologies []string
	}{kube.TopologyAnnotation, kube.Topologies()}))
}

// KeepsServices reports whether this run manages what ServiceFacts cover, which it does only with our own yurt-manager.
func (c *Cluster) KeepsServices() bool {
	return c.OwnsManager() && !c.Facts.Services.Forbidden
}

// ReconfiguresManager reports whether our yurt-manager still has the EndpointWebhooks.
func (c *Cluster) ReconfiguresManager() bool {
	return c.KeepsServices() && c.Facts.HasManager && c.Facts.Services.ManagerMarksReady
}

func marksEndpointsReady(manager *appsv1.Deployment) bool {
	return !slices.ContainsFunc(manager.Spec.Template.Spec.Containers, func(container corev1.Container) bool {
		return slices.Contains(container.Args, "--disable-independent-webhooks="+EndpointWebhooks)
	})
}

func (c *Cluster) observeSlices(ctx context.Context, group *errgroup.Group, facts *ServiceFacts) {
	if !c.OwnsManager() {
		return
	}
	group.Go(func() (err error) {
		facts.SlicePolicy, err = c.API().Find(ctx, SlicePolicy())
		if c.Operator && apierrors.IsForbidden(err) {
			facts.Forbidden = true
			return nil
		}
		if err != nil {
			return err
		}
		selector := kube.HandWrittenSlices
		if facts.SlicePolicy != kube.Current { // until then, one that is hand-written may pass for Kubernetes' own
			selector = ""
		}
		facts.CrashingHubs, err = c.API().ServicesThatCrashHubs(ctx, selector)
		return err
	})
}
