package kubeadm

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/overlay"
	"github.com/yurtfleet/yurtfleet/playbook/internal/resource"
)

const (
	etcdName      = "etcd"
	apiServerName = "kube-apiserver"
)

// A component is one of a master's static pods.
type component struct {
	name string
	// section is its place in a ClusterConfiguration, and phase the part of kubeadm init that writes its manifest.
	section, phase []string
	args           func(inventory.ControlPlane) inventory.Args
}

// components lists the static pods in the order in which they depend on each other.
func components() []component {
	type users = inventory.ControlPlane
	return []component{
		{etcdName, []string{"etcd", "local"}, []string{"etcd", "local"}, func(u users) inventory.Args { return u.Etcd }},
		{apiServerName, []string{"apiServer"}, []string{"control-plane", "apiserver"}, func(u users) inventory.Args { return u.APIServer }},
		{"kube-controller-manager", []string{"controllerManager"}, []string{"control-plane", "controller-manager"}, func(u users) inventory.Args { return u.ControllerManager }},
		{"kube-scheduler", []string{"scheduler"}, []string{"control-plane", "scheduler"}, func(u users) inventory.Args { return u.Scheduler }},
	}
}

func (c component) manifest() string { return manifestFolder + "/" + c.name + ".yaml" }

// mutableFields lists the fields of its section that can change on a running master, besides the flags.
func (c component) mutableFields() []string {
	if c.name == apiServerName {
		return []string{"extraVolumes", "extraEnvs", "certSANs"}
	}
	return []string{"extraVolumes", "extraEnvs"}
}

// settings returns those of the user's settings for the component that can change.
func (c component) settings(users inventory.ControlPlane) inventory.Overlay {
	settings := inventory.Overlay{}
	if args := c.args(users); len(args) > 0 {
		settings["args"] = args
	}
	for _, field := range c.mutableFields() {
		if value := overlay.At(overlay.At(users.Kubeadm, c.section...), field); value != nil {
			settings[field] = value
		}
	}
	return settings
}

// mark returns the mark that records which settings the manifest was made from.
func (c component) mark(users inventory.ControlPlane) resource.Mark {
	return resource.SettingsMark(c.name, c.settings(users))
}

func settingsMarks(users inventory.ControlPlane) (marks resource.Group) {
	for _, part := range components() {
		marks = append(marks, part.mark(users))
	}
	return marks
}

// RefuseFixedChanges names the control plane's settings that have changed, and cannot on a running cluster.
func RefuseFixedChanges(running, asked inventory.ControlPlane) error {
	var mutableFields, fixed []string
	for _, part := range components() {
		for _, field := range part.mutableFields() {
			mutableFields = append(mutableFields, strings.Join(part.section, ".")+"."+field)
		}
	}
	for _, field := range overlay.Differences(running.Kubeadm, asked.Kubeadm) {
		if !slices.Contains(mutableFields, field) {
			fixed = append(fixed, "kubeadm.config."+field)
		}
	}
	// With another of these, a component would start well, and without its data or its peers.
	for _, flag := range []string{"wal-dir", "initial-cluster", "initial-cluster-state", "initial-advertise-peer-urls", "force-new-cluster"} {
		if running.Etcd[flag] != asked.Etcd[flag] {
			fixed = append(fixed, "etcd.args."+flag)
		}
	}
	if running.APIServer["etcd-prefix"] != asked.APIServer["etcd-prefix"] {
		fixed = append(fixed, "apiServer.args.etcd-prefix")
	}
	if fixed == nil {
		return nil
	}
	errs := make([]error, len(fixed))
	for i, name := range fixed {
		errs[i] = fmt.Errorf("cluster.%s is not what the cluster was built with, and cannot change while it runs", name)
	}
	return hint.Add(errors.Join(errs...),
		"put back what the ConfigMap kube-system/yurtfleet records, or reset --all and build anew")
}
