package plays

import (
	"context"
	"errors"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/playbook/internal/decide"
	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/host"
)

// A PackagedFile is one of a node's that the host's package manager owns, and that yurtfleet leaves to it.
type PackagedFile struct{ Package, Path string }

// Adopt puts the selected hosts that something else has joined under yurtfleet's management. It restarts nothing.
func Adopt(ctx context.Context, options Options) (Summary, error) {
	return play(ctx, options, func(r *run) []stage {
		return []stage{
			r.prepare, r.gather.Promptly, r.gather.Locks, r.gather.FindCluster, r.acceptInherited,
			r.checkCrictl((*node.Node).IsInherited),
			r.decideAndRun(func(s fleet.State) (decide.Plan, error) { return decide.Adoption(s, r.listPackages) }),
		}
	})
}

// acceptInherited is for a play that takes the nodes as they are, whoever joined them.
func (r *run) acceptInherited(context.Context) error {
	r.Cluster.AcceptsInherited = true
	return nil
}

// checkCrictl is for the plays that have no preflight: a bad bundle must show before their first change too.
func (r *run) checkCrictl(willWork func(*node.Node) bool) stage {
	return func(ctx context.Context) error {
		for _, h := range r.Hosts.Pending().Answered().Where(func(h *fleet.Host) bool { return h.NeedsPrivateCrictl() && willWork(h.Node) }) {
			if _, err := r.Cluster.Artifacts.Get(ctx, h.Release().Crictl(h.Arch())); errors.As(err, new(artifact.BundleError)) {
				return fleet.Refuse(err)
			}
		}
		return nil
	}
}

func (r *run) listPackages(h *fleet.Host) node.Step {
	return host.ListPackages(func(name, path string) {
		r.details[h].Packaged = appendNew(r.details[h].Packaged, PackagedFile{name, path})
	})
}
