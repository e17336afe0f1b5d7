package facts

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// A FileState is a file's mode and digest.
type FileState struct {
	Mode   fs.FileMode
	SHA256 string
}

func parseFiles(lines []string) (map[string]FileState, error) {
	files := map[string]FileState{}
	for _, line := range lines {
		mode, rest, _ := strings.Cut(line, " ")
		digest, path, _ := strings.Cut(rest, " ")
		bits, err := strconv.ParseUint(mode, 8, 32)
		if err != nil {
			return nil, fmt.Errorf("the host describes a file as %q", line)
		}
		files[path] = FileState{Mode: fs.FileMode(bits), SHA256: digest}
	}
	return files, nil
}

// An Owner is a file's user and group, each by number and by name.
type Owner struct{ UID, GID, User, Group string }

// Matches reports whether this is the wanted owner, given as chown takes it.
func (o Owner) Matches(wanted string) bool {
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

// ReferenceFolder mirrors the files that a node needs in order to start, as they were when they last worked.
const ReferenceFolder = script.ReferenceFolder

// HasDrifted reports whether the file has a reference copy, and differs from it.
func (f *Facts) HasDrifted(path string) bool {
	reference, kept := f.Files[ReferenceFolder+path]
	return kept && f.Files[path] != reference
}

// ReferencePaths lists the files that have a reference copy.
func (f *Facts) ReferencePaths() (paths []string) {
	for reference := range f.Files {
		if path, kept := strings.CutPrefix(reference, ReferenceFolder+"/"); kept {
			paths = append(paths, "/"+path)
		}
	}
	slices.Sort(paths)
	return paths
}

// SecretSuffix follows the set's name in the FileMark of a file whose content must not be shown.
const SecretSuffix = " secret"

// FileMark is the key of the mark that names the file set which a path belongs to.
func FileMark(path string) MarkKey { return MarkKey("file " + path) }

// DigestMark is the key of the mark with the digest of what a file set put at the path. A reset finds the user's edits by it.
func DigestMark(path string) MarkKey { return MarkKey("digest " + path) }

// FilesOf lists the paths of a file set that are on the host.
func (j Journal) FilesOf(set string) (paths []string) {
	for _, key := range slices.Sorted(maps.Keys(j.Marks.all)) {
		if path, isFile := strings.CutPrefix(string(key), string(FileMark(""))); isFile && strings.TrimSuffix(j.Marks.all[key], SecretSuffix) == set {
			paths = append(paths, path)
		}
	}
	return paths
}
