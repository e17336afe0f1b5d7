// Package kubeadm has the steps that make a host a Kubernetes node, and unmake it.
package kubeadm

import (
	"path"
	"slices"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/heartbeat"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/overlay"
	"github.com/yurtfleet/yurtfleet/playbook/internal/resource"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/denylist"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/keeper"
	"github.com/yurtfleet/yurtfleet/templates"
)

const (
	kubeletKubeconfig = "/etc/kubernetes/kubelet.conf"
	kubeletDropIn     = "/etc/kubernetes/kubelet.conf.d/50-yurtfleet.conf"
	manifestFolder    = "/etc/kubernetes/manifests"
	// kubeletStreak is how many health checks in a row, five a second, a restarted kubelet must pass.
	kubeletStreak = 15
)

func isKubelet(ref artifact.Ref) bool { return ref.Name == "kubelet" }

// InstallTools installs kubeadm and crictl, and kubectl on masters.
func InstallTools() node.Step {
	return node.Ensure("install-kubernetes", func(n *node.Node) resource.Resource {
		tools := slices.DeleteFunc(n.Release().NodeTools(n.Arch()), isKubelet)
		if n.IsMaster() {
			tools = append(tools, n.Release().Kubectl(n.Arch()))
		}
		return n.Binaries("/usr/local/bin", tools...)
	})
}

// InstallKubelet installs the kubelet and all the files that it reads, so that any number of changes cost one restart.
// It must follow the runtime, without which no kubelet is healthy.
func InstallKubelet() node.Step {
	return node.Ensure("install-kubelet", func(n *node.Node) resource.Resource {
		tools := n.Release().NodeTools(n.Arch())
		parts := n.Binaries("/usr/local/bin", tools[slices.IndexFunc(tools, isKubelet)])
		others := n.Facts.ReferencePaths()
		resolvConf, ownFile := podsResolver(n)
		for _, file := range append(kubeletFiles(heartbeat.Kubelet(n.Host, n.Cluster.Spec.HasOpenYurt()), resolvConf, n.Runtime().Socket), ownFile...) {
			parts = append(parts, file)
			others = slices.DeleteFunc(others, func(path string) bool { return path == file.Path })
		}
		return resource.Group{n.VersionMark(facts.MarkKubelet), resource.Service{
			Unit: node.KubeletUnit, Parts: append(parts, kubeletReferences(others)), Dormant: !n.HasJoined(),
			Verify: script.AwaitKubelet(n.Cluster.ReadyTimeout, kubeletStreak),
		}}
	})
}

// podsResolver names the resolver file that pods start from. CoreDNS refuses one that lists no server.
// To the C library that means the host itself, so then they get a file that says the same.
func podsResolver(n *node.Node) (resolvConf string, ownFile []resource.FileWithReference) {
	if len(n.Facts.NameServers) > 0 {
		return n.Facts.ResolvConf, nil
	}
	const own = "/usr/local/lib/yurtfleet/resolv.conf"
	return own, []resource.FileWithReference{{Path: own, Content: "# Written by yurtfleet, as the host has no name server.\nnameserver " + n.JoinedIP() + "\n"}}
}

func kubeletFiles(users inventory.Kubelet, resolvConf, criSocket string) []resource.FileWithReference {
	config := overlay.Merge(inventory.Overlay{"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "resolvConf": resolvConf}, users.Config)
	flags := overlay.Flags(overlay.Args(users.Args, inventory.Args{"config-dir": path.Dir(kubeletDropIn)}))
	return []resource.FileWithReference{
		{Path: "/etc/systemd/system/" + node.KubeletUnit, Content: templates.Render("units/"+node.KubeletUnit, struct{ Keeper, CRISocket string }{keeper.Script, criSocket})},
		{Path: "/etc/systemd/system/" + node.KubeletUnit + ".d/10-kubeadm.conf", Content: templates.Render("units/10-kubeadm.conf", flags)},
		{Path: kubeletDropIn, Content: "# Written by yurtfleet. Add to it with kubelet.config.\n" + overlay.YAML(config)},
	}
}

// kubeletReferences returns the reference copies of the paths, but for the static pods, which need no restart of the kubelet.
func kubeletReferences(paths []string) (files resource.Group) {
	for _, file := range paths {
		if path.Dir(file) != manifestFolder {
			files = append(files, resource.ReferenceCopy{Path: file, Secret: file == kubeletKubeconfig})
		}
	}
	return files
}

// generatedFiles lists the files that kubeadm writes and nothing rewrites later. Renewal and rotation change only others.
func generatedFiles(n *node.Node) []string {
	paths := []string{"/var/lib/kubelet/config.yaml", "/var/lib/kubelet/kubeadm-flags.env", kubeletKubeconfig, "/etc/kubernetes/pki/ca.crt"}
	if n.IsMaster() {
		for _, part := range components() {
			paths = append(paths, part.manifest())
		}
	}
	return paths
}

// Revive restores the last working files of a master whose API does not answer, and starts it. It needs only the host's facts.
func Revive() node.Step {
	return node.Ensure("revive-master", func(n *node.Node) resource.Resource {
		if !n.IsMaster() || !n.HasJoined() {
			return nil
		}
		var runtime resource.Resource
		kubeletParts := kubeletReferences(n.Facts.ReferencePaths())
		if n.IsMidUpgrade() { // kubeadm may have replaced them
			kubeletParts = nil
		}
		if criSocket(n) == facts.ContainerdSocket && n.Facts.Units[node.ContainerdUnit].Installed {
			runtime = resource.Service{Unit: node.ContainerdUnit}
		}
		return resource.Prepared{By: script.RefuseUpgraded(), Resource: resource.Group{
			runtime, denylist.MissingRule(n), referenceManifests(n, components()), resource.Service{Unit: node.KubeletUnit, Parts: kubeletParts},
		}}
	})
}

// criSocket returns a joined node's CRI socket, also while its runtime is down.
func criSocket(n *node.Node) string { return n.Facts.Journal.Marks.CRISocket }
