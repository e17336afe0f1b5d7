package facts

import (
	"net"
	"slices"

	"github.com/yurtfleet/yurtfleet/inventory"
)

// SalvagedText is Text for the reset of a host whose journal is damaged. The entries of scripts/salvage.sh
// stand in for those that are lost. With a runtime's socket, the reset also wipes what kubeadm has made.
func (j Journal) SalvagedText(step, wipeSocket string, role inventory.Role) string {
	leftovers := func(which string) entry { return entry{claim{"leftovers", which}, "-", step} }
	entries := slices.Concat([]entry{leftovers("runtime")}, j.entries, []entry{leftovers("services")})
	if wipeSocket != "" {
		entries = append(entries, entry{claim{"wipe", wipeSocket}, string(role), step})
	}
	return journalOf(entries, len(entries)).Text()
}

// salvage builds a journal from the sound entries. All count as committed, so that only a reset undoes them.
// The identity marks come from the node's own files, so a master is still known for one, and can be backed up.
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
