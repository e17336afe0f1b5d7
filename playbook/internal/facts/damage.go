package facts

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/yurtfleet/yurtfleet/playbook/internal/claimed"
)

// verifyJournal checks the journal for damage. If its sealed copy is whole, that settles it.
// Otherwise, as in format 1, the entries must be plausible and agree with the host.
func verifyJournal(facts *Facts, values map[string][]string) Journal {
	journal := facts.Journal
	state := strings.Join(values["journal-state"], "")
	unverified := state == "unverified"
	if unverified {
		journal = journal.withoutRepeats()
		journal.noteDamage(sizeProblem(values["journal"], strings.Join(values["journal-size"], "")))
		journal.noteDamage(journal.missingLines(facts))
		journal.noteDamage(journal.contradiction(facts))
	}
	saved := setOf(values["saved"])
	var sound []entry
	for _, e := range journal.entries {
		problem := e.missingFile(saved)
		if unverified && problem == "" {
			problem = e.implausibility()
		}
		if journal.noteDamage(problem); problem == "" {
			sound = append(sound, e)
		}
	}
	if journal.Damage != "" {
		return salvage(sound, journal.Damage, facts)
	}
	journal.Repairable = state == "repairable" || journal.HasRepeats
	return journal
}

// noteDamage records a problem, unless there is one already.
func (j *Journal) noteDamage(problem string) {
	if j.Damage == "" {
		j.Damage = problem
	}
}

// withoutRepeats drops the open entries that are committed ones over again, whose undo would take a running node apart.
// A true entry loses nothing by that, as a reset still undoes the committed one.
func (j Journal) withoutRepeats() Journal {
	committed := j.entries[:j.baseline]
	open := slices.DeleteFunc(slices.Clone(j.entries[j.baseline:]), func(e entry) bool { return slices.Contains(committed, e) })
	if j.baseline+len(open) == len(j.entries) {
		return j
	}
	cleaned := journalOf(slices.Concat(committed, open), j.baseline)
	cleaned.Damage, cleaned.HasRepeats = j.Damage, true
	return cleaned
}

// sizeProblem finds what reading it as lines would hide: a last line that is cut short, and zero bytes.
func sizeProblem(lines []string, size string) string {
	if size == "" {
		return ""
	}
	read := len(lines)
	for _, line := range lines {
		read += len(line)
	}
	if strings.TrimSpace(size) != strconv.Itoa(read) {
		return "a line is cut short, or holds zero bytes"
	}
	return ""
}

// missingLines describes how the journal shows that lines are missing, or returns "". One that a run or a reset left half done passes.
func (j Journal) missingLines(facts *Facts) string {
	const keptFlags = ReferenceFolder + "/var/lib/kubelet/kubeadm-flags.env"
	if facts.KubeletFlags != "" && !j.ClaimsPath(keptFlags) {
		return "it does not list the node that yurtfleet has set up here"
	}
	if facts.Resetting || len(j.entries) == 0 {
		return ""
	}
	if j.baseline == 0 && !j.startsLikeFirstTransaction() {
		return "it is cut short"
	}
	if !slices.ContainsFunc(j.entries[:j.baseline], func(e entry) bool { return e.kind == "pods" }) && j.Committed.Cluster == "" {
		return ""
	}
	needed := []MarkKey{MarkName, MarkRole, MarkCluster, MarkCRISocket}
	if facts.APIServer != "" {
		needed = append(needed, MarkAPIServer, MarkEtcdAddress)
	}
	for _, key := range needed {
		if j.Committed.all[key] == "" {
			return "it lacks the node's " + string(key)
		}
	}
	if !j.ClaimsPods() || !j.ClaimsKubeadmFiles() {
		return "it lacks what kubeadm has made"
	}
	return ""
}

// startsLikeFirstTransaction reports whether the journal could be one that was never committed, as a commit moves the marks to the end.
// A first transaction starts by naming the host, but for the revert of another tool's hub, and for images that an inherited master gets ahead of an upgrade.
func (j Journal) startsLikeFirstTransaction() bool {
	if first := j.entries[0]; first.kind == "mark" {
		return slices.Contains([]MarkKey{MarkTransaction, MarkName, MarkRouted}, MarkKey(first.name))
	}
	return !slices.ContainsFunc(j.entries, func(e entry) bool { return e.kind != "image" })
}

// contradiction compares the marks that say what the node is with the node's own files.
func (j Journal) contradiction(facts *Facts) string {
	const caPath = "/etc/kubernetes/pki/ca.crt"
	if _, kept := facts.Files[ReferenceFolder+caPath]; !kept || facts.HasDrifted(caPath) { // not ours, or moved to another cluster by hand
		return ""
	}
	for _, actual := range []struct {
		key   MarkKey
		value string
	}{{MarkCluster, facts.CA}, {MarkName, facts.KubeletName}, {MarkAPIServer, facts.APIServer}} {
		if marked := j.Committed.all[actual.key]; marked != "" && actual.value != "" && marked != actual.value {
			return fmt.Sprintf("it has the %s %q, and the node %q", actual.key, marked, actual.value)
		}
	}
	return ""
}

// savesPrior reports whether the entry's prior state is a file in saved/.
func (e entry) savesPrior() bool {
	switch e.kind {
	case "path", "tree":
		return e.prior != "-"
	case "block", "firewall", "keeper_rules", "pods", "shims", "zone":
		return true
	}
	return false // a hook's folder may be deleted, to go on without its undo
}

func (e entry) missingFile(saved map[string]bool) string {
	if e.savesPrior() && !saved[e.prior] {
		return fmt.Sprintf("what it has saved of %s %q is missing", e.kind, e.name)
	}
	return ""
}

// implausibility describes an entry that we would never write, or returns "". It is strictest with the kinds whose undo removes most.
func (e entry) implausibility() string {
	var plausible bool
	isPath := path.IsAbs(e.name) && path.Clean(e.name) == e.name
	switch e.kind {
	case "tree":
		plausible = slices.Contains(claimed.Trees(), e.name) || (isPath && e.isRuntimeFolder())
	case "link":
		plausible = slices.Contains(claimed.Links(), e.name)
	case "path", "folder", "mode", "block", "length", "shims", "cgroup_options":
		plausible = isPath
	case "unit", "start":
		plausible = strings.HasSuffix(e.name, ".service") && strings.Count(e.prior, ",") == 1
	case "mark", "custom", "sysctl", "module", "swap", "ufw", "firewalld", "zone", "route", "firewall", "keeper_rules",
		"pods", "cgroups", "image", "static_pod", "hook", "upload", "wipe", "leftovers":
		plausible = true
	}
	if plausible {
		return ""
	}
	return fmt.Sprintf("yurtfleet writes no entry such as %q", e.kind+" "+e.name)
}

// isRuntimeFolder reports whether the entry may be containerd's root or state, which the inventory can move.
func (e entry) isRuntimeFolder() bool {
	holdsOthers := slices.ContainsFunc(claimed.Trees(), func(tree string) bool { return strings.HasPrefix(tree, strings.TrimSuffix(e.name, "/")+"/") })
	return e.step == claimed.RuntimeStep && !holdsOthers
}
