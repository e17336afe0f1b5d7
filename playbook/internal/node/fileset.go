package node

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// A file of a set has the mark "file PATH". Its value is the set's name, and then secretSuffix if need be.
// The mark "digest PATH" is that of what we put there, by which a reset knows the user's edits.
const (
	fileMark     = "file "
	digestMark   = "digest "
	secretSuffix = " secret"
	givenBack    = "-"
)

// A FileSet is files that come and go. One that has left the set is given back: the original returns, or it is removed.
type FileSet struct {
	Name  string
	Files []SetFile
}

// A SetFile has Content, unless it has an Upload.
type SetFile struct {
	Path, Content string
	Upload        *artifact.File
	Mode          uint32 // as chmod takes it
	Owner         string // as chown takes it; empty is root
	// Secret keeps the content out of plans.
	Secret bool
}

func (s FileSet) plan(facts *Facts, p *plan) {
	// Those that leave go first, as one may stand where another's folder is to be.
	for _, path := range facts.Journal.FilesOf(s.Name) {
		if !slices.ContainsFunc(s.Files, func(f SetFile) bool { return f.Path == path }) {
			secret := strings.HasSuffix(facts.Journal.Marks.all[MarkKey(fileMark+path)], secretSuffix)
			p.add("give back "+path, script.GiveBack(path))
			p.markFile(path, givenBack)
			p.edits = append(p.edits, edit{name: path, old: script.ReadPublic(path), source: script.ReadOriginal(path), secret: secret})
		}
	}
	for _, file := range s.Files {
		file.plan(s.Name, facts, p)
	}
	for _, upload := range p.uploads {
		p.lines = append(p.lines, script.UndoUpload(upload.SHA256))
	}
}

// FilesOf lists the paths of a FileSet that are on the host.
func (j Journal) FilesOf(set string) (paths []string) {
	for _, key := range slices.Sorted(maps.Keys(j.Marks.all)) {
		if path, isFile := strings.CutPrefix(string(key), fileMark); isFile && strings.TrimSuffix(j.Marks.all[key], secretSuffix) == set {
			paths = append(paths, path)
		}
	}
	return paths
}

// DigestOf is that of what a FileSet last put at the path, or "" if the journal does not have it.
func (j Journal) DigestOf(path string) string { return j.Marks.all[MarkKey(digestMark+path)] }

// Digest is the SHA-256 of the file's content.
func (f SetFile) Digest() string {
	if f.Upload != nil {
		return f.Upload.SHA256
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(f.Content)))
}

func (f SetFile) plan(set string, facts *Facts, p *plan) {
	digest := f.Digest()
	if f.Secret || f.Upload != nil { // neither has a diff, also when it leaves
		set += secretSuffix
	}
	owner, mode := cmp.Or(f.Owner, "0:0"), fs.FileMode(f.Mode)
	marked, found := facts.Journal.Marks.all[MarkKey(fileMark+f.Path)], facts.Files[f.Path]
	switch {
	case found.SHA256 != digest || marked == "":
		p.add(f.Path)
		if f.Upload == nil {
			p.edits = append(p.edits, f.editFrom(marked))
		}
	case found.Mode != mode || !facts.Owners[f.Path].is(owner) || marked != set:
		p.add(fmt.Sprintf("%s (mode %o, owner %s)", f.Path, mode, cmp.Or(f.Owner, "root")))
	default:
		return
	}
	if f.Upload == nil {
		p.lines = append(p.lines, script.PutFile(f.Path, mode, f.Content, owner))
	} else {
		p.lines = append(p.lines, script.PutArtifact(f.Path, digest, mode, owner))
		if !slices.ContainsFunc(p.uploads, func(other artifact.File) bool { return other.SHA256 == digest }) {
			p.uploads = append(p.uploads, *f.Upload)
		}
	}
	p.markFile(f.Path, set)
	p.lines = append(p.lines, script.Mark(digestMark+f.Path, digest))
}

// editFrom shows neither a secret that is being replaced, nor a private file that is not yet ours, or that we did not make so.
func (f SetFile) editFrom(marked string) edit {
	e := edit{name: f.Path, old: script.ReadFile(f.Path), text: f.Content, secret: f.Secret || strings.HasSuffix(marked, secretSuffix)}
	if marked == "" || f.Mode&0o004 != 0 {
		e.old = script.ReadPublic(f.Path)
	}
	return e
}

func (p *plan) markFile(path, value string) {
	p.marks = append(p.marks, Mark{Key: MarkKey(fileMark + path), Value: value})
	p.lines = append(p.lines, script.Mark(fileMark+path, value))
}

// UploadClaims must run before the set's uploads, for a rollback to remove them.
func (s FileSet) UploadClaims(facts *Facts) []script.Line {
	var claims []script.Line
	for _, upload := range planOf(facts, s).uploads {
		claims = append(claims, script.ClaimUpload(upload.SHA256))
	}
	return claims
}

// An Owner is a file's user and group, each by number and by name.
type Owner struct{ UID, GID, User, Group string }

func (o Owner) is(wanted string) bool {
	user, group, hasGroup := strings.Cut(wanted, ":")
	return (user == o.UID || user == o.User) && (!hasGroup || group == o.GID || group == o.Group)
}

func parseOwners(lines []string) map[string]Owner {
	owners := map[string]Owner{}
	for _, line := range lines {
		owner, path, _ := strings.Cut(line, "\t")
		if parts := strings.Split(owner, ":"); len(parts) == 4 {
			owners[path] = Owner{UID: parts[0], GID: parts[1], User: parts[2], Group: parts[3]}
		}
	}
	return owners
}
