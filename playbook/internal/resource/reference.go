package resource

import (
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// SaveReferences saves reference copies of files that another program has just written.
type SaveReferences []string

func (k SaveReferences) plan(_ *facts.Facts, p *Plan) {
	for _, path := range k {
		p.add("keep "+path, script.SaveReference(path))
	}
}

// A ReferenceCopy is a file that is restored from its reference copy whenever it differs.
type ReferenceCopy struct {
	Path string
	// Secret keeps the content out of plans.
	Secret bool
	// Restore, if set, takes the place of plain copying.
	Restore script.Line
}

func (k ReferenceCopy) plan(host *facts.Facts, p *Plan) {
	if !host.HasDrifted(k.Path) {
		return
	}
	restore := k.Restore
	if restore.IsZero() {
		restore = script.RestoreReference(k.Path)
	}
	p.add("restore "+k.Path, restore)
	p.Edits = append(p.Edits, Edit{Name: k.Path, Old: script.ReadFile(k.Path), Source: script.ReadFile(facts.ReferenceFolder + k.Path), Secret: k.Secret})
}

// A FileWithReference is a File that is also saved as its reference copy.
type FileWithReference File

func (k FileWithReference) plan(host *facts.Facts, p *Plan) {
	if !k.HasCurrentReference(host) || host.HasDrifted(k.Path) {
		File(k).write(p)
		p.Lines = append(p.Lines, script.SaveReference(k.Path))
	}
}

// HasCurrentReference reports whether the reference copy has the wanted content, whatever has become of the file itself.
func (k FileWithReference) HasCurrentReference(host *facts.Facts) bool {
	return host.Files[facts.ReferenceFolder+k.Path] == File(k).state()
}

// ReadReference is a line that prints a file's reference copy.
func ReadReference(path string) script.Line { return script.ReadFile(facts.ReferenceFolder + path) }
