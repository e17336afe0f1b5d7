package node

import (
	"fmt"
	"net"
	"slices"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// CheckJournal refuses a host whose journal is damaged, and names the way out.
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
	return hint.Add(fmt.Errorf("%s is damaged, so nothing on this host is changed or undone: %s", journalPath, damage), advice)
}

// MendJournal lists what makes the host's journal agree with the facts, which must be fresh.
func (n *Node) MendJournal() []script.Line {
	if !n.Facts.Journal.padded {
		return nil
	}
	return []script.Line{script.ReplaceJournal(n.Facts.Journal.text())}
}

// SalvageJournal is a line that replaces a damaged journal with what is left of it, for a reset to undo.
// The entries of scripts/salvage.sh stand in for those that are lost.
func (n *Node) SalvageJournal() (script.Line, error) {
	leftovers := func(which string) entry { return entry{claim{"leftovers", which}, "-", n.step} }
	entries := slices.Concat([]entry{leftovers("runtime")}, n.Facts.Journal.entries, []entry{leftovers("services")})
	if slices.ContainsFunc(n.Facts.System.traces, func(t trace) bool { return uninstaller(t.installer) == "" }) {
		runtime, err := n.FindRuntime()
		if err != nil {
			return script.Line{}, err
		}
		entries = append(entries, entry{claim{"wipe", runtime.Socket}, string(n.Host.Role), n.step})
	}
	return script.ReplaceJournal(journalOf(entries, len(entries)).text()), nil
}

// salvage makes a journal of the entries that make sense. All count as committed, so that only a reset undoes them.
// The node's own files say what it is, so a master is still known for one, and can be backed up.
func salvage(sound []entry, damage string, facts *Facts) Journal {
	var entries []entry
	for _, e := range sound {
		if !slices.Contains(entries, e) {
			entries = append(entries, e)
		}
	}
	// A unit's start may be among the lines that are lost, and it must stop before its files go.
	for _, e := range sound {
		start := claim{"start", e.name}
		if e.kind == "unit" && !slices.ContainsFunc(entries, func(other entry) bool { return other.claim == start }) {
			entries = append(entries, entry{start, e.prior, e.step})
		}
	}
	entries = append(entries, identityMarks(facts)...)
	journal := journalOf(entries, len(entries))
	journal.Exists, journal.Damage = true, damage
	return journal
}

func identityMarks(facts *Facts) (marks []entry) {
	if !facts.HasKubeletConf || facts.CA == "" {
		return nil
	}
	add := func(key MarkKey, value string) {
		if value != "" {
			marks = append(marks, entry{claim{"mark", string(key)}, value, "-"})
		}
	}
	address, _, _ := net.SplitHostPort(facts.APIServer) // a worker has none
	add(MarkCluster, facts.CA)
	add(MarkName, facts.KubeletName)
	add(MarkAPIServer, facts.APIServer)
	add(MarkEtcdAddress, address)
	if socket := facts.Journal.Marks.CRISocket; !facts.CRISockets[socket] && facts.CRISockets[ContainerdSocket] {
		add(MarkCRISocket, ContainerdSocket)
	}
	return marks
}
