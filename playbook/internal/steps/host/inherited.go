package host

import (
	"context"
	"fmt"
	"strings"

	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/resource"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// InstallPrivateCrictl gives an inherited node that has none a crictl, in our own folder.
func InstallPrivateCrictl() node.Step {
	return node.Step{
		Name: "lend-crictl",
		Check: func(n *node.Node) playbook.Change {
			if !n.NeedsPrivateCrictl() {
				return playbook.Change{}
			}
			return playbook.Change{Summary: "put one in yurtfleet's folder", Uploads: n.Uploads(n.Fetched(n.Release().Crictl(n.Arch()))...)}
		},
		Apply: func(ctx context.Context, n *node.Node) error {
			crictl, err := n.Cluster.Artifacts.Get(ctx, n.Release().Crictl(n.Arch()))
			if err != nil {
				return err
			}
			if err := n.Upload(ctx, crictl.Files...); err != nil {
				return err
			}
			return n.Change(ctx, script.InstallPrivateTool("crictl", crictl.Files[0].SHA256))
		},
	}
}

// Adopt notes that an inherited node is ours to manage from now on.
func Adopt() node.Step {
	return node.Ensure("adopt-host", func(n *node.Node) resource.Resource {
		marks := resource.Group{resource.Mark{Key: facts.MarkAdopted, Value: n.Facts.CA}, resource.Mark{Key: facts.MarkCRISocket, Value: n.Runtime().Socket}}
		if n.IsMaster() {
			marks = append(marks, resource.Mark{Key: facts.MarkAPIServer, Value: n.APIServer()}, resource.Mark{Key: facts.MarkEtcdAddress, Value: n.APIAddress()})
		}
		return marks
	})
}

// KeepRunning starts an adopted node's runtime and kubelet, whose files stay their installer's.
func KeepRunning() node.Step {
	return node.Ensure("start-kubelet", func(n *node.Node) resource.Resource {
		units := resource.Group{resource.Service{Unit: node.KubeletUnit}}
		if n.Runtime().Socket == facts.ContainerdSocket && n.Facts.Units[node.ContainerdUnit].Installed {
			return append(resource.Group{resource.Service{Unit: node.ContainerdUnit}}, units...)
		}
		return units
	})
}

// Withdraw removes all that is ours from an inherited node that was not adopted.
func Withdraw() node.Step {
	return node.Step{
		Name:        "withdraw",
		ForwardOnly: true,
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(!n.IsManaged() && (n.Facts.HasState || n.Touched()), "remove yurtfleet's folder")
		},
		Apply: func(ctx context.Context, n *node.Node) error {
			if err := n.Restore(ctx, false); err != nil {
				return err
			}
			return n.ChangeWithoutUndo(ctx, script.ForgetHost())
		},
	}
}

// ListPackages asks dpkg or rpm which of a node's files they own, and calls found for each.
func ListPackages(found func(name, path string)) node.Step {
	return node.Step{
		Name:    "list-packages",
		Passive: true,
		Check:   func(*node.Node) playbook.Change { return playbook.Change{Summary: "ask the package manager"} },
		Apply: func(ctx context.Context, n *node.Node) error {
			output, err := n.Query(ctx, script.PackagedFiles())
			if err != nil {
				return fmt.Errorf("ask the package manager: %w", err)
			}
			for line := range strings.Lines(string(output)) {
				name, path, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
				found(name, path)
			}
			return nil
		},
	}
}
