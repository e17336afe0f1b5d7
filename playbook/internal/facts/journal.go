package facts

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

const (
	journalFormat = 2
	// JournalPath is where a host keeps it.
	JournalPath = StateFolder + "/journal"
)

// A Journal is what the host's journal tells steps. Writing and undoing it is
// done on the host, in the same script as the change, so no lost link can part the two.
type Journal struct {
	// Exists is true when there is anything to undo.
	Exists bool
	// Open is true when entries follow the last commit. A damaged journal is never open.
	Open bool
	// Marks includes the open transaction's; Committed does not.
	Marks, Committed Marks
	// Damage says what is wrong with a journal that cannot be trusted, and is otherwise empty.
	Damage string
	// Repairable is true if the host's file is damaged, but what it should hold is known. Recover repairs it.
	Repairable bool

	// entries are the lines that could be read. The first few, as many as baseline says, are committed.
	entries  []entry
	baseline int
	claims   map[claim]bool
	// HasRepeats is true if the host's file has lines that were left out of entries as repeats.
	HasRepeats bool
}

type claim struct{ kind, name string }

type entry struct {
	claim
	prior, step string
}

func (e entry) String() string { return strings.Join([]string{e.kind, e.name, e.prior, e.step}, "\t") }

// ClaimsPath reports whether we have written the file, or begun to.
func (j Journal) ClaimsPath(path string) bool { return j.claims[claim{"path", path}] }

// ClaimsStart reports whether we have ever started the unit.
func (j Journal) ClaimsStart(unit string) bool { return j.claims[claim{"start", unit}] }

// ClaimsKubeadmFiles reports whether /etc/kubernetes is ours. During an undo it stays true until those files are gone.
func (j Journal) ClaimsKubeadmFiles() bool { return j.claims[claim{"tree", "/etc/kubernetes"}] }

// ClaimsPods reports whether we have started kubeadm on the host.
func (j Journal) ClaimsPods() bool { return len(j.claimed("pods")) > 0 }

// ImportedImages lists, in order, the images that we have imported.
func (j Journal) ImportedImages() []string { return j.claimed("image") }

func (j Journal) claimed(kind string) (names []string) {
	for claim := range j.claims {
		if claim.kind == kind {
			names = append(names, claim.name)
		}
	}
	slices.Sort(names)
	return names
}

// sealLine ends the journal's copy.
var sealLine = regexp.MustCompile(`^[0-9a-f]{64}  -$`)

// parseJournal reads the journal's lines. It fails only for a newer format: a line that cannot be read is Damage.
func parseJournal(lines []string) (Journal, error) {
	if len(lines) == 0 {
		return journalOf(nil, 0), nil
	}
	var damage string
	switch format, err := strconv.Atoi(strings.TrimPrefix(lines[0], "format\t")); {
	case err != nil || format < 1 || !strings.HasPrefix(lines[0], "format"):
		damage = "line 1 cannot be read"
	case format > journalFormat:
		return Journal{}, hint.Add(fmt.Errorf("the host's journal has format %d, and this yurtfleet reads up to %d", format, journalFormat),
			"use a newer yurtfleet")
	}
	entries := make([]entry, 0, len(lines))
	var baseline int
	for i, line := range lines[1:] {
		e, readable := parseEntry(line)
		switch {
		case readable:
			entries = append(entries, e)
		case line == "commit":
			baseline = len(entries)
		case damage == "" && !sealLine.MatchString(line):
			damage = fmt.Sprintf("line %d cannot be read", i+2)
		}
	}
	journal := journalOf(entries, baseline)
	journal.Exists, journal.Damage = true, damage
	return journal, nil
}

func parseEntry(line string) (entry, bool) {
	fields := strings.Split(line, "\t")
	isGarbage := func(r rune) bool { return r != '\t' && unicode.IsControl(r) }
	if len(fields) != 4 || !utf8.ValidString(fields[0]+fields[3]) || strings.ContainsFunc(fields[0]+fields[2]+fields[3], isGarbage) {
		return entry{}, false
	}
	return entry{claim{fields[0], fields[1]}, fields[2], fields[3]}, true
}

func journalOf(entries []entry, baseline int) Journal {
	journal := Journal{
		Exists: len(entries) > 0, Open: len(entries) > baseline,
		entries: entries, baseline: baseline, claims: map[claim]bool{},
	}
	marks := map[MarkKey]string{}
	for i, e := range entries {
		journal.claims[e.claim] = true
		if e.kind == "mark" {
			marks[MarkKey(e.name)] = e.prior
		}
		if i+1 == baseline {
			journal.Committed = ParseMarks(maps.Clone(marks))
		}
	}
	journal.Marks = ParseMarks(marks)
	return journal
}

// Text is the journal's lines after the first, as replace_journal takes them.
func (j Journal) Text() string {
	var lines []string
	for i, e := range j.entries {
		lines = append(lines, e.String())
		if i+1 == j.baseline {
			lines = append(lines, "commit")
		}
	}
	return strings.Join(lines, "\n")
}

// DescribeEntries lists the entries of a journal's file for an error message, with a line for each step.
func DescribeEntries(file string, committedToo bool) string {
	journal, _ := parseJournal(strings.Split(file, "\n")) // the facts have shown that it is not newer
	if !committedToo {
		journal.entries = journal.entries[journal.baseline:]
	}
	var left, step string
	for _, e := range journal.entries {
		switch {
		case e.kind == "mark" || e.kind == "custom":
		case e.step != step:
			step = e.step
			left += "\nleft of " + step + ": " + e.kind + " " + e.name
		default:
			left += ", " + e.kind + " " + e.name
		}
	}
	return left
}
