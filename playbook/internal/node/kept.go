package node

import (
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// keptFolder mirrors the files that a node needs in order to start, as they were when they last worked.
const keptFolder = stateFolder + "/kept"

// Keep takes files that another program has just made for references.
type Keep []string

func (k Keep) plan(_ *Facts, p *plan) {
	for _, path := range k {
		p.add("keep "+path, script.Keep(path))
	}
}

// A Kept file is to stay as its reference copy is.
type Kept struct {
	Path string
	// Secret keeps the content out of plans.
	Secret bool
	// Restore, if set, takes the place of plain copying.
	Restore script.Line
}

func (k Kept) plan(facts *Facts, p *plan) {
	if !facts.HasDrifted(k.Path) {
		return
	}
	restore := k.Restore
	if restore.IsZero() {
		restore = script.RestoreKept(k.Path)
	}
	p.add("restore "+k.Path, restore)
	p.edits = append(p.edits, edit{name: k.Path, old: script.ReadFile(k.Path), source: script.ReadFile(keptFolder + k.Path), secret: k.Secret})
}

// A KeptFile is a File that has a reference copy too.
type KeptFile File

func (k KeptFile) plan(facts *Facts, p *plan) {
	if !facts.Keeps(k) || facts.HasDrifted(k.Path) {
		File(k).write(p)
		p.lines = append(p.lines, script.Keep(k.Path))
	}
}

// Keeps tells whether the file's reference copy is current, whatever has become of the original.
func (f *Facts) Keeps(file KeptFile) bool { return f.Files[keptFolder+file.Path] == File(file).state() }

// HasDrifted tells whether the file has a reference copy, and differs from it.
func (f *Facts) HasDrifted(path string) bool {
	reference, kept := f.Files[keptFolder+path]
	return kept && f.Files[path] != reference
}

// KeptPaths lists the files that have a reference copy.
func (f *Facts) KeptPaths() (paths []string) {
	for reference := range f.Files {
		if path, kept := strings.CutPrefix(reference, keptFolder+"/"); kept {
			paths = append(paths, "/"+path)
		}
	}
	slices.Sort(paths)
	return paths
}

// ReadKept is a line that prints a file's reference copy.
func ReadKept(path string) script.Line { return script.ReadFile(keptFolder + path) }
