package containerd

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/resource"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

const pluginFolder = "/opt/cni/bin"

// runtimeInfo is the part of `crictl info` in which containerd tells its running configuration.
type runtimeInfo struct {
	Config struct {
		SandboxImage string
		CNI          struct {
			BinDir  string
			BinDirs []string
		}
		Containerd struct {
			DefaultRuntimeName string
			Runtimes           map[string]struct{ Options struct{ SystemdCgroup bool } }
		}
	}
}

func (i runtimeInfo) cgroupDriver() string {
	containerd := i.Config.Containerd
	if runtime, known := containerd.Runtimes[containerd.DefaultRuntimeName]; known && !runtime.Options.SystemdCgroup {
		return "cgroupfs"
	}
	return "systemd"
}

// pluginFolder is where the runtime looks for CNI plugins. Debian's looks in /usr/lib/cni.
func (i runtimeInfo) pluginFolder() string {
	cni := i.Config.CNI
	if len(cni.BinDirs) > 0 && !slices.Contains(cni.BinDirs, pluginFolder) {
		return cni.BinDirs[0]
	}
	return cmp.Or(cni.BinDir, pluginFolder)
}

// FitExisting reads the cgroup driver, pause image and CNI folder of a runtime that we did not install, and adapts the node to them.
func FitExisting() node.Step {
	return node.Step{
		Name:      "fit-runtime",
		Reobserve: true, // its images, if it was not running before
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(!n.Runtime().Ours && n.Facts.Journal.Marks.CgroupDriver == "", "use the runtime at %s", n.Runtime().Socket)
		},
		Apply: fitExisting,
	}
}

func fitExisting(ctx context.Context, n *node.Node) error {
	socket := n.Runtime().Socket
	output, err := n.Query(ctx, script.CRI(socket, "info"))
	if err != nil {
		return hint.Add(fmt.Errorf("the runtime at %s does not serve Kubernetes: %w", socket, err),
			`Docker's containerd has "cri" under disabled_plugins in /etc/containerd/config.toml; remove that and restart it`)
	}
	var info runtimeInfo
	if err := json.Unmarshal(output, &info); err != nil {
		return fmt.Errorf("read what the runtime at %s says of itself: %w", socket, err)
	}
	if info.Config.SandboxImage == "" && n.Runtime().TakesImages {
		if output, err = n.Query(ctx, script.SandboxImage()); err != nil {
			return err
		}
		info.Config.SandboxImage = strings.TrimSpace(string(output))
	}
	if folder := info.pluginFolder(); folder != pluginFolder {
		var links []script.Line
		for _, plugin := range []string{"bridge", "host-local", "loopback", "portmap", "flannel", "yurtfleet-ipam"} {
			links = append(links, script.PutSymlink(path.Join(folder, plugin), path.Join(pluginFolder, plugin)))
		}
		if err := n.Change(ctx, links...); err != nil {
			return err
		}
	}
	return n.Converge(ctx, resource.Group{
		resource.Mark{Key: facts.MarkCgroupDriver, Value: info.cgroupDriver()},
		resource.Mark{Key: facts.MarkSandboxImage, Value: info.Config.SandboxImage},
	})
}
