package node

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// Where containerd is when we install it.
const (
	ContainerdBinary = "/usr/local/bin/containerd"
	ContainerdUnit   = "containerd.service"
)

// A Runtime is the container runtime that a node uses.
type Runtime struct {
	Socket string
	// Ours is false for one that was on the host before, which is left as it is.
	Ours bool
	// TakesImages reports whether we can load images into it; otherwise it pulls them.
	TakesImages bool
}

// FindRuntime chooses the node's runtime. It prefers one that is on the host to installing containerd.
func (n *Node) FindRuntime() (Runtime, error) {
	found := &n.Facts
	socket := cmp.Or(found.Journal.Marks.CRISocket, n.Host.CRISocket)
	if sockets := slices.Sorted(maps.Keys(found.CRISockets)); socket == "" && len(sockets) > 1 {
		return Runtime{}, hint.Add(fmt.Errorf("the host has several container runtimes: %s", strings.Join(sockets, ", ")),
			"choose one with criSocket")
	} else if socket == "" && len(sockets) == 1 {
		socket = sockets[0]
	}
	socket = cmp.Or(socket, facts.ContainerdSocket)
	if socket != facts.ContainerdSocket && !found.CRISockets[socket] {
		return Runtime{}, hint.Add(fmt.Errorf("no container runtime listens at %s", socket),
			"start it, or leave criSocket out to have containerd installed")
	}
	absent := !found.CRISockets[socket] && !found.Units[ContainerdUnit].Installed
	ours := socket == facts.ContainerdSocket && (absent || found.Journal.ClaimsPath(ContainerdBinary))
	return Runtime{Socket: socket, Ours: ours, TakesImages: ours || (strings.Contains(socket, "containerd") && !found.Lacks["ctr"])}, nil
}

// Runtime returns the node's runtime. It ignores FindRuntime's error, which preflight has reported before any step runs.
func (n *Node) Runtime() Runtime {
	runtime, _ := n.FindRuntime()
	return runtime
}

// ImagesUnknown reports whether the runtime may hold images that the facts do not show, as it is hung or stopped.
func (n *Node) ImagesUnknown() bool {
	runtime := n.Runtime()
	stopped := !n.Facts.CRISockets[runtime.Socket] && n.Facts.Units[ContainerdUnit].Installed
	return runtime.TakesImages && (n.Facts.Unknown.Images || stopped)
}

// LearnImages waits for the runtime to list its images if they are unknown, and then gathers the facts again.
func (n *Node) LearnImages(ctx context.Context) error {
	const patience = time.Minute
	if !n.ImagesUnknown() {
		return nil
	}
	socket := n.Runtime().Socket
	if _, err := n.Query(ctx, script.AwaitImages(socket, patience)); err != nil {
		return err
	}
	if err := n.Observe(ctx); err != nil {
		return err
	}
	if n.ImagesUnknown() {
		return hint.Add(fmt.Errorf("the runtime at %s keeps failing to list its images", socket),
			"restart it, and run this again")
	}
	return nil
}
