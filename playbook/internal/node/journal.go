package node

import (
	"fmt"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// CheckJournal fails if the host's journal is damaged, with a hint on how to recover.
func (n *Node) CheckJournal() error {
	damage := n.Facts.Journal.Damage
	if damage == "" {
		return nil
	}
	advice := fmt.Sprintf("take the host out with: yurtfleet reset --host %s --wipe-foreign; then apply joins it anew", n.Host)
	if n.HasOtherCA() || n.HasOtherClusterName() {
		advice = "it is a node of another cluster too, so correct its address"
	} else if n.IsMaster() {
		advice += ". If it is the only master, keep the cluster with: yurtfleet backup FILE; and then: yurtfleet restore FILE"
	}
	return hint.Add(fmt.Errorf("%s is damaged, so nothing on this host is changed or undone: %s", facts.JournalPath, damage), advice)
}

// RepairJournal returns the lines that drop repeated entries from the host's journal. The facts must be fresh.
func (n *Node) RepairJournal() []script.Line {
	if !n.Facts.Journal.HasRepeats {
		return nil
	}
	return []script.Line{script.ReplaceJournal(n.Facts.Journal.Text())}
}

// SalvageJournal returns a line that replaces a damaged journal with what is left of it, for a reset to undo.
func (n *Node) SalvageJournal() (script.Line, error) {
	var wipeSocket string
	if n.Facts.System.HasKubeadmTraces() {
		runtime, err := n.FindRuntime()
		if err != nil {
			return script.Line{}, err
		}
		wipeSocket = runtime.Socket
	}
	return script.ReplaceJournal(n.Facts.Journal.SalvagedText(n.step, wipeSocket, n.Host.Role)), nil
}
