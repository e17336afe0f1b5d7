package node

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

// Where containerd is when we install it.
const (
	ContainerdSocket = "unix:///run/containerd/containerd.sock"
	ContainerdBinary = "/usr/local/bin/containerd"
	ContainerdUnit   = "containerd.service"
)

// A Runtime is the container runtime that a node uses.
type Runtime struct {
	Socket string
	// Ours is false for one that was on the host before, which is left as it is.
	Ours bool
	// TakesImages tells whether we can load images into it; otherwise it pulls them.
	TakesImages bool
}

// FindRuntime prefers a runtime that is on the host to installing one.
func (n *Node) FindRuntime() (Runtime, error) {
	facts := &n.Facts
	socket := cmp.Or(facts.Journal.Marks.CRISocket, n.Host.CRISocket)
	if found := slices.Sorted(maps.Keys(facts.CRISockets)); socket == "" && len(found) > 1 {
		return Runtime{}, hint.Add(fmt.Errorf("the host has several container runtimes: %s", strings.Join(found, ", ")),
			"choose one with criSocket")
	} else if socket == "" && len(found) == 1 {
		socket = found[0]
	}
	socket = cmp.Or(socket, ContainerdSocket)
	if socket != ContainerdSocket && !facts.CRISockets[socket] {
		return Runtime{}, hint.Add(fmt.Errorf("no container runtime listens at %s", socket),
			"start it, or leave criSocket out to have containerd installed")
	}
	absent := !facts.CRISockets[socket] && !facts.Units[ContainerdUnit].Installed
	ours := socket == ContainerdSocket && (absent || facts.Journal.claims[claim{"path", ContainerdBinary}])
	return Runtime{Socket: socket, Ours: ours, TakesImages: ours || (strings.Contains(socket, "containerd") && !facts.Lacks["ctr"])}, nil
}

// Runtime is FindRuntime for steps, which run only after preflight has found one.
func (n *Node) Runtime() Runtime {
	runtime, _ := n.FindRuntime()
	return runtime
}
