package openyurt

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
)

// RefuseToLoseResources fails if deleting the CRDs that we installed would delete resources of the user's.
func RefuseToLoseResources(ctx context.Context, c *cluster.Cluster) error {
	var lost []string
	definitions := c.Owned().Definitions
	// yurt-manager deletes such a set's workloads with their pool.
	if sets := "yurtappsets.apps.openyurt.io"; len(c.Owned().Pools) > 0 && !slices.Contains(definitions, sets) {
		definitions = append(slices.Clone(definitions), sets)
	}
	for _, definition := range definitions {
		objects, err := c.API().Instances(ctx, definition)
		if err != nil {
			return fmt.Errorf("list the cluster's %s: %w", definition, err)
		}
		resource, _, _ := strings.Cut(definition, ".")
		for _, object := range objects {
			if !isOursOrDerived(c, resource, object.ObjectMeta) {
				lost = append(lost, resource+" "+path.Join(object.Namespace, object.Name))
			}
		}
	}
	if lost != nil {
		return hint.Add(fmt.Errorf("these would be lost with OpenYurt: %s", strings.Join(lost, ", ")),
			"delete them, or revert the nodes alone, with --group or --host")
	}
	return nil
}

func isOursOrDerived(c *cluster.Cluster, resource string, object metav1.ObjectMeta) bool {
	owned := c.Owned()
	isDerived := slices.ContainsFunc(object.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return strings.Contains(owner.APIVersion, ".openyurt.io/") || resource == "poolservices"
	})
	return isDerived || object.DeletionTimestamp != nil ||
		(resource == "nodepools" && slices.Contains(owned.Pools, object.Name)) ||
		(owned.HubChart && object.Annotations["meta.helm.sh/release-name"] == c.HubChart().Name)
}

// UninstallSteps remove what the cluster's record lists, and then the record. Each is safe to repeat.
func UninstallSteps() []cluster.Step {
	step := func(name string, needed func(cluster.Owned) bool, apply func(context.Context, *cluster.Cluster) error) cluster.Step {
		return cluster.Step{
			Name:  name,
			Retry: cluster.WebhookRetry(),
			Check: func(c *cluster.Cluster) playbook.Change {
				return playbook.ChangeIf(needed(c.Owned()), "yurtfleet put it there")
			},
			Apply: func(ctx context.Context, c *cluster.Cluster) error {
				return c.Within(ctx, "it to be gone", func(ctx context.Context) error { return apply(ctx, c) })
			},
		}
	}
	return []cluster.Step{
		step("remove-edge-services", func(o cluster.Owned) bool { return o.Edge }, func(ctx context.Context, c *cluster.Cluster) error {
			return errors.Join(c.API().Remove(ctx, c.EdgeDNSManifest("")), c.API().Remove(ctx, cluster.NodePolicy()))
		}),
		step("remove-slice-policy", func(o cluster.Owned) bool { return o.SlicePolicy }, func(ctx context.Context, c *cluster.Cluster) error {
			return c.API().Remove(ctx, cluster.SlicePolicy())
		}),
		step("delete-pools", func(o cluster.Owned) bool { return len(o.Pools) > 0 }, deletePools),
		step("remove-hub-chart", func(o cluster.Owned) bool { return o.HubChart }, func(ctx context.Context, c *cluster.Cluster) error {
			return errors.Join(c.API().Uninstall(ctx, c.HubChart()), c.API().Remove(ctx, hubConfigMapsRole(c)))
		}),
		step("remove-yurt-manager", func(o cluster.Owned) bool { return o.OpenYurt != "" }, removeManager),
		step("forget-openyurt", func(o cluster.Owned) bool { return !o.IsZero() }, func(ctx context.Context, c *cluster.Cluster) error { return c.Disown(ctx) }),
	}
}

func deletePools(ctx context.Context, c *cluster.Cluster) error {
	return kube.Each(ctx, c.Owned().Pools, func(ctx context.Context, name string) error {
		if err := c.API().DeletePool(ctx, name); err != nil {
			return fmt.Errorf("delete the pool %s: %w", name, err)
		}
		return nil
	})
}

func removeManager(ctx context.Context, c *cluster.Cluster) error {
	api := c.API()
	if err := api.Uninstall(ctx, c.Found.Manager); err != nil {
		return err
	}
	if err := api.DeleteDefinitions(ctx, c.Owned().Definitions); err != nil {
		return err
	}
	if err := api.DeleteWorkOf(ctx, c.Found.Manager); err != nil {
		return err
	}
	for _, object := range c.Nodes() {
		if _, labelled := object.Labels[kube.EdgeLabel]; !labelled || c.Spec.Foreign { // the masters that we build have it
			continue
		}
		if err := api.Nodes.Update(ctx, object.Name, func(object *corev1.Node) { delete(object.Labels, kube.EdgeLabel) }); err != nil {
			return err
		}
	}
	return nil
}
