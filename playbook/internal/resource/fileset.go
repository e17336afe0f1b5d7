package resource

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// givenBack is the file mark's value once a file has left its set.
const givenBack = "-"

// A FileSet is a set of files that may change between runs. When one leaves the set, the original is restored, or it is removed.
type FileSet struct {
	Name  string
	Files []SetFile
}

// A SetFile is a file of a FileSet. It has Content, unless it has an Upload.
type SetFile struct {
	Path, Content string
	Upload        *artifact.File
	Mode          uint32 // as chmod takes it
	Owner         string // as chown takes it; empty is root
	// Secret keeps the content out of plans.
	Secret bool
}

func (s FileSet) plan(host *facts.Facts, p *Plan) {
	// Those that leave go first, as one may stand where another's folder is to be.
	for _, path := range host.Journal.FilesOf(s.Name) {
		if !slices.ContainsFunc(s.Files, func(f SetFile) bool { return f.Path == path }) {
			secret := strings.HasSuffix(host.Journal.Marks.Get(facts.FileMark(path)), facts.SecretSuffix)
			p.add("give back "+path, script.GiveBack(path))
			p.markFile(path, givenBack)
			p.Edits = append(p.Edits, Edit{Name: path, Old: script.ReadPublic(path), Source: script.ReadOriginal(path), Secret: secret})
		}
	}
	for _, file := range s.Files {
		file.plan(s.Name, host, p)
	}
	for _, upload := range p.Uploads {
		p.Lines = append(p.Lines, script.UndoUpload(upload.SHA256))
	}
}

// Digest is the SHA-256 of the file's content.
func (f SetFile) Digest() string {
	if f.Upload != nil {
		return f.Upload.SHA256
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(f.Content)))
}

func (f SetFile) plan(set string, host *facts.Facts, p *Plan) {
	digest := f.Digest()
	if f.Secret || f.Upload != nil { // neither has a diff, also when it leaves
		set += facts.SecretSuffix
	}
	owner, mode := cmp.Or(f.Owner, "0:0"), fs.FileMode(f.Mode)
	marked, found := host.Journal.Marks.Get(facts.FileMark(f.Path)), host.Files[f.Path]
	switch {
	case found.SHA256 != digest || marked == "":
		p.add(f.Path)
		if f.Upload == nil {
			p.Edits = append(p.Edits, f.editFrom(marked))
		}
	case found.Mode != mode || !host.Owners[f.Path].Matches(owner) || marked != set:
		p.add(fmt.Sprintf("%s (mode %o, owner %s)", f.Path, mode, cmp.Or(f.Owner, "root")))
	default:
		return
	}
	if f.Upload == nil {
		p.Lines = append(p.Lines, script.PutFile(f.Path, mode, f.Content, owner))
	} else {
		p.Lines = append(p.Lines, script.PutArtifact(f.Path, digest, mode, owner))
		if !slices.ContainsFunc(p.Uploads, func(other artifact.File) bool { return other.SHA256 == digest }) {
			p.Uploads = append(p.Uploads, *f.Upload)
		}
	}
	p.markFile(f.Path, set)
	p.Lines = append(p.Lines, script.Mark(string(facts.DigestMark(f.Path)), digest))
}

// editFrom returns the file's diff. It hides a secret that is being replaced, and a private file that is not yet ours or that we did not make private.
func (f SetFile) editFrom(marked string) Edit {
	e := Edit{Name: f.Path, Old: script.ReadFile(f.Path), Text: f.Content, Secret: f.Secret || strings.HasSuffix(marked, facts.SecretSuffix)}
	if marked == "" || f.Mode&0o004 != 0 {
		e.Old = script.ReadPublic(f.Path)
	}
	return e
}

func (p *Plan) markFile(path, value string) {
	p.Marks = append(p.Marks, Mark{Key: facts.FileMark(path), Value: value})
	p.Lines = append(p.Lines, script.Mark(string(facts.FileMark(path)), value))
}

// UploadClaims returns the lines that must run before the set's uploads, so that a rollback removes them.
func (s FileSet) UploadClaims(host *facts.Facts) []script.Line {
	var claims []script.Line
	for _, upload := range PlanOf(host, s).Uploads {
		claims = append(claims, script.ClaimUpload(upload.SHA256))
	}
	return claims
}
