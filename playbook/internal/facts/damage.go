package facts

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/yurtfleet/yurtfleet/playbook/internal/claimed"
)

// verifyJournal decides how far the journal can be trusted. Its copy vouches for it, where
// it has a whole one. Without that, as in format 1, it must make sense and agree with the host.
func verifyJournal(facts *Facts, values map[string][]string) Journal {
	journal := facts.Journal
	state := strings.Join(values["journal-state"], "")
	unverified := state == "unverified"
	if unverified {
		journal = journal.withoutRepeats()
		journal.noteDamage(sizeProblem(values["journal"], strings.Join(values["journal-size"], "")))
		journal.noteDamage(journal.lossOfLines(facts))
		journal.noteDamage(journal.contradiction(facts))
	}
	saved := setOf(values["saved"])
	var sound []entry
	for _, e := range journal.entries {
		problem := e.missingFile(saved)
		if unverified && problem == "" {
			problem = e.nonsense()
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

// noteDamage keeps the first.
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

// lossOfLines tells a journal that has lost some from one that a run, or a reset, has left half done.
func (j Journal) lossOfLines(facts *Facts) string {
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

// startsLikeFirstTransaction is false once a commit has moved the marks to the end. A first one names the host, but for
// the revert of another tool's hub, and for images that an inherited master gets ahead of an upgrade.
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

// savesPrior tells whether the entry's prior state is a file in saved/.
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

// nonsense is strictest with the kinds whose undo removes most.
func (e entry) nonsense() string {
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

// isRuntimeFolder allows for a root or a state that the inventory has moved.
func (e entry) isRuntimeFolder() bool {
	holdsOthers := slices.ContainsFunc(claimed.Trees(), func(tree string) bool { return strings.HasPrefix(tree, strings.TrimSuffix(e.name, "/")+"/") })
	return e.step == claimed.RuntimeStep && !holdsOthers
}
