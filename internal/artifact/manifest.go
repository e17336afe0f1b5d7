package artifact

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"github.com/google/renameio/v2/maybe"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

const (
	manifestName   = "manifest.json"
	manifestFormat = 1
)

// manifest lists the artifacts in a bundle, or the one in a cache entry. Its paths are
// relative to the bundle or the cache, with forward slashes.
type manifest struct {
	Format    int        `json:"format"`
	Artifacts []Artifact `json:"artifacts"`
}

var sha256Hex = regexp.MustCompile(`^[0-9a-f]{64}$`)

func parseManifest(data []byte) ([]Artifact, error) {
	// A newer format may not fit our types, so check its number before the JSON error.
	var m manifest
	err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &m)
	switch {
	case m.Format > manifestFormat:
		err := fmt.Errorf("%s has format %d, and this yurtfleet reads format %d", manifestName, m.Format, manifestFormat)
		return nil, hint.Add(err, "use a newer yurtfleet")
	case err != nil:
		return nil, fmt.Errorf("%s: %w", manifestName, err)
	case m.Format != manifestFormat:
		return nil, fmt.Errorf(`%s lacks "format": %d`, manifestName, manifestFormat)
	}
	seen := map[Ref]bool{}
	for _, a := range m.Artifacts {
		if err := a.check(); err != nil {
			return nil, fmt.Errorf("%s: %w", manifestName, err)
		}
		if err := checkFiles(a); err != nil {
			return nil, fmt.Errorf("%s: %s: %w", manifestName, a.Ref, err)
		}
		if seen[a.Ref] {
			return nil, fmt.Errorf("%s lists %s twice", manifestName, a.Ref)
		}
		seen[a.Ref] = true
	}
	return m.Artifacts, nil
}

func checkFiles(a Artifact) error {
	if err := checkFileCount(a.Kind, len(a.Files)); err != nil {
		return err
	}
	for _, file := range a.Files {
		switch {
		case !safeName.MatchString(file.Name):
			return fmt.Errorf("%q is not a plain file name", file.Name)
		case !fs.ValidPath(file.Path) || strings.ContainsAny(file.Path, `\:`):
			return fmt.Errorf("%q is not a plain path inside the folder", file.Path)
		case !sha256Hex.MatchString(file.SHA256):
			return fmt.Errorf("%s has no SHA-256 in lower-case hex", file.Path)
		}
	}
	return nil
}

func checkFileCount(kind Kind, n int) error {
	switch {
	case n == 0:
		return errors.New("it has no files")
	case n > 1 && kind != Binary:
		return fmt.Errorf("it has %d files, expected one", n)
	}
	return nil
}

func manifestOf(artifacts []Artifact) []byte {
	data, _ := json.MarshalIndent(manifest{manifestFormat, append([]Artifact{}, artifacts...)}, "", "  ") // only strings and numbers
	return append(data, '\n')
}

func writeManifest(path string, artifacts []Artifact) error {
	return maybe.WriteFile(path, manifestOf(artifacts), 0o644)
}
