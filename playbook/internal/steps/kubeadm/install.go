// Package kubeadm has the steps that make a host a Kubernetes node, and unmake it.
package kubeadm

import (
	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/templates"
)

const kubeletUnit = "kubelet.service"

// InstallTools installs kubeadm, crictl and the kubelet, and kubectl on masters.
func InstallTools() node.Step {
	return node.Ensure("install-kubernetes", func(n *node.Node) node.Resource {
		var tools, kubelet []artifact.Ref
		for _, ref := range n.Release().NodeTools(n.Arch()) {
			if ref.Name == "kubelet" {
				kubelet = append(kubelet, ref)
			} else {
				tools = append(tools, ref)
			}
		}
		if n.IsMaster() {
			tools = append(tools, n.Release().Kubectl(n.Arch()))
		}
		return node.Group{
			n.Binaries("/usr/local/bin", tools...),
			node.Service{Unit: kubeletUnit, Dormant: !n.HasJoined(), Parts: node.Group{
				n.Binaries("/usr/local/bin", kubelet...),
				node.File{Path: "/etc/systemd/system/" + kubeletUnit, Content: templates.Render("units/kubelet.service", nil)},
				node.File{Path: "/etc/systemd/system/" + kubeletUnit + ".d/10-kubeadm.conf", Content: templates.Render("units/10-kubeadm.conf", nil)},
			}},
		}
	})
}
