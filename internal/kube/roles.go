package kube

import (
	"context"
	"encoding/json"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// ClusterRole returns the named one, or nil if there is none.
func (c *Client) ClusterRole(ctx context.Context, name string) (*rbacv1.ClusterRole, error) {
	role, err := c.typed.RbacV1().ClusterRoles().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	return role, nil
}

// EditClusterRole writes the role back if edit has changed it. It patches, as the operator's role allows no update.
func (c *Client) EditClusterRole(ctx context.Context, name string, edit func(*rbacv1.ClusterRole) bool) error {
	role, err := c.ClusterRole(ctx, name)
	if role == nil || !edit(role) {
		return err
	}
	patch, err := json.Marshal(rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{ResourceVersion: role.ResourceVersion}, Rules: role.Rules})
	if err == nil {
		_, err = c.typed.RbacV1().ClusterRoles().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: FieldManager})
	}
	return err
}

// DropConfigMapRules takes from a role the right to all ConfigMaps, and reports whether it had that. Rules for named ones stay.
func DropConfigMapRules(role *rbacv1.ClusterRole) (dropped bool) {
	var kept []rbacv1.PolicyRule
	for _, rule := range role.Rules {
		if len(rule.ResourceNames) == 0 && slices.Contains(rule.Resources, "configmaps") {
			rule.Resources, dropped = slices.DeleteFunc(rule.Resources, func(name string) bool { return name == "configmaps" }), true
		}
		if len(rule.Resources)+len(rule.NonResourceURLs) > 0 {
			kept = append(kept, rule)
		}
	}
	role.Rules = kept
	return dropped
}
