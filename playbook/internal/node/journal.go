package node

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"
)

const journalFormat = 1

// A MarkKey names something that the journal remembers about the host.
type MarkKey string

// The marks. Their names are part of the journal's format.
const (
	MarkName          MarkKey = "name"
	MarkRole          MarkKey = "role"
	MarkIP            MarkKey = "node-ip"
	MarkCRISocket     MarkKey = "cri-socket"
	MarkCgroupDriver  MarkKey = "cgroup-driver"  // of a runtime that was there before us
	MarkSandboxImage  MarkKey = "sandbox-image"  // likewise
	MarkCluster       MarkKey = "cluster"        // the CA hash, once joined
	MarkAPIServer     MarkKey = "api-server"     // a master's own, as ip:port
	MarkPublicAddress MarkKey = "public-address" // what a master's certificate was made for
	MarkRouted        MarkKey = "routed"         // the system pods have been restarted behind the hub
)

// A Journal is what the host's journal tells steps. Writing and undoing it is
// done on the host, in the same script as the change, so no lost link can part the two.
type Journal struct {
	// Exists is true when there is anything to undo.
	Exists bool
	// Open is true when entries follow the last commit.
	Open bool
	// Marks includes the open transaction's; Committed does not.
	Marks, Committed map[MarkKey]string

	claims map[claim]bool
}

type claim struct{ kind, name string }

func parseJournal(lines []string) (Journal, error) {
	journal := Journal{Marks: map[MarkKey]string{}, claims: map[claim]bool{}}
	if len(lines) == 0 {
		return journal, nil
	}
	format, err := strconv.Atoi(strings.TrimPrefix(lines[0], "format\t"))
	switch {
	case err != nil:
		return Journal{}, damagedJournal(1)
	case format > journalFormat:
		return Journal{}, fmt.Errorf("the host's journal has format %d, and this yurtfleet reads up to %d\nhint: use a newer yurtfleet", format, journalFormat)
	}
	journal.Exists = true
	for i, line := range lines[1:] {
		if line == "commit" {
			journal.Open, journal.Committed = false, maps.Clone(journal.Marks)
			continue
		}
		fields := strings.Split(line, "\t")
		if len(fields) != 4 {
			return Journal{}, damagedJournal(i + 2)
		}
		journal.Open = true
		journal.claims[claim{fields[0], fields[1]}] = true
		if fields[0] == "mark" {
			journal.Marks[MarkKey(fields[1])] = fields[2]
		}
	}
	return journal, nil
}

func damagedJournal(line int) error {
	return fmt.Errorf("line %d of %s/journal is damaged, so what to undo on this host is unknown", line, stateFolder)
}

// Begin implements playbook.Target.
func (n *Node) Begin(step string) { n.step = step }

// UndoStep implements playbook.Target.
func (n *Node) UndoStep(ctx context.Context) error { return n.undo(ctx, Call("undo", "step")) }

// Rollback implements playbook.Target.
func (n *Node) Rollback(ctx context.Context) error { return n.undo(ctx, Call("undo", "open")) }

// Restore undoes everything in the journal, and then removes it. The uploads go first, as the disk may be full.
func (n *Node) Restore(ctx context.Context) error {
	return n.undo(ctx, Call("drop_artifacts"), Call("undo", "all"), Call("forget_host"))
}

func (n *Node) undo(ctx context.Context, lines ...Line) error {
	return n.RunOnce(ctx, append([]Line{Call("stop_kubeadm"), Call("begin", n.step)}, lines...)...)
}

// Commit implements playbook.Target.
func (n *Node) Commit(ctx context.Context) error {
	if !n.Touched {
		return nil
	}
	return n.Change(ctx, Call("commit"))
}
