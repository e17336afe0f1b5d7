// Package containerd has the steps that give a node a container runtime and its images.
package containerd

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/claimed"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/overlay"
	"github.com/yurtfleet/yurtfleet/playbook/internal/resource"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
	"github.com/yurtfleet/yurtfleet/templates"
)

// Install installs containerd on a host without a runtime. A containerd that was there is only started.
func Install() node.Step {
	step := node.Ensure(claimed.RuntimeStep, runtimeOf)
	step.Reobserve = true // only once it runs can it tell which images it has
	return step
}

func runtimeOf(n *node.Node) resource.Resource {
	runtime := n.Runtime()
	switch {
	case runtime.Ours:
		return ourRuntime(n)
	case runtime.Socket == facts.ContainerdSocket && n.Facts.Units[node.ContainerdUnit].Installed:
		return resource.Service{Unit: node.ContainerdUnit}
	}
	return nil
}

func ourRuntime(n *node.Node) resource.Resource {
	settings, spec := n.Cluster.Inventory.Cluster, n.Cluster.Spec
	// A new one would cost a restart, at which containerd on cgroup v1 takes some pods for dead.
	pause := cmp.Or(n.Facts.Journal.Marks.SandboxImage, n.Release().Pause(n.Arch()).Image())
	text := config(pause, overlay.Merge(settings.Containerd, registrySettings(settings.Registries)))
	var moved []string
	for _, key := range []string{"root", "state"} {
		if folder, _ := settings.Containerd[key].(string); path.IsAbs(folder) {
			moved = append(moved, path.Clean(folder))
		}
	}
	version := n.VersionMark(facts.MarkContainerd)
	return resource.Group{
		registryFiles(settings.Registries),
		resource.Service{
			Unit:   node.ContainerdUnit,
			Verify: script.AwaitRuntime(facts.ContainerdSocket),
			Claims: script.Batch(
				script.Each(script.ClaimTree, claimed.RuntimeTrees()...),
				script.Each(script.ClaimNewTree, moved...),
				script.Each(script.ClaimFolder, "/run/netns"),
				script.Each(script.ClaimShims, "/usr/local/bin/containerd-shim-runc-v2"),
			),
			Parts: resource.Group{
				n.Binaries("/usr/local/bin", n.Release().Runtime(n.Arch())...),
				configFile(text),
				unitFile(n.Facts.Files[unitPath].SHA256, !version.IsSet(&n.Facts)),
				proxyFiles(settings.Proxy, spec.PodCIDR, spec.ServiceCIDR, spec.APIName()),
			},
		},
		version,
		resource.Mark{Key: facts.MarkSandboxImage, Value: pause},
	}
}

const unitPath = "/etc/systemd/system/" + node.ContainerdUnit

// unitFile returns containerd's unit, given the digest of the installed one. One that lacks only the limits stays until
// containerd is upgraded: they are not worth a restart on all nodes at once, without a drain.
func unitFile(installed string, upgrades bool) resource.File {
	withoutLimits := templates.Render("units/containerd.service", true)
	if !upgrades && installed == fmt.Sprintf("%x", sha256.Sum256([]byte(withoutLimits))) {
		return resource.File{Path: unitPath, Content: withoutLimits}
	}
	return resource.File{Path: unitPath, Content: templates.Render("units/containerd.service", nil)}
}

var loginTable = regexp.MustCompile(`\.registry\.(configs|auths|headers)\b`)

// configFile returns config.toml as a set, which remembers that a file held a password. Otherwise the diff that drops one would show it.
func configFile(text string) resource.FileSet {
	return resource.FileSet{Name: "containerd", Files: []resource.SetFile{
		{Path: "/etc/containerd/config.toml", Content: text, Mode: 0o600, Secret: loginTable.MatchString(text)},
	}}
}

func config(pauseImage string, users inventory.Overlay) string {
	var ours inventory.Overlay
	if _, err := toml.Decode(templates.Render("configs/containerd.toml", pauseImage), &ours); err != nil {
		panic(err) // our own template
	}
	var text strings.Builder
	text.WriteString("# Written by yurtfleet. Add to it with cluster.containerd.config.\n")
	if err := toml.NewEncoder(&text).Encode(overlay.Merge(ours, users)); err != nil {
		panic(err) // both were read from TOML
	}
	return text.String()
}
