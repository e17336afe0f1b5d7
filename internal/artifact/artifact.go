// Package artifact names the binaries, images and charts that a cluster needs, and
// provides them as verified local files, from upstream or from a bundle.
package artifact

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

// Kind says what an artifact's files are. Its values appear in bundles.
type Kind string

// The kinds of artifact.
const (
	Binary Kind = "binary" // one file per executable, already unpacked
	Image  Kind = "image"  // one tar for "ctr images import"
	Chart  Kind = "chart"  // one Helm package
)

// Ref names an artifact. An image's Name is its full, normalised repository, and its Version is the tag. A chart has no
// Arch, and an add-on's chart is named by its URL. Our own versions have no leading v.
type Ref struct {
	Kind    Kind   `json:"kind"`
	Name    string `json:"name"`
	Version string `json:"version"`
	Arch    string `json:"arch,omitempty"`
}

// File is a verified file on the workstation.
type File struct {
	Name   string `json:"name"`
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
	// Offset is where the file starts in Path. It is not 0 when Path is a tar bundle.
	Offset int64 `json:"-"`
}

// Artifact is what a Ref resolves to.
type Artifact struct {
	Ref
	Files []File `json:"files"`
}

// Source provides artifacts. It is safe for concurrent use, and any number of callers
// asking for one Ref cost one download and one hashing.
type Source interface {
	Get(context.Context, Ref) (Artifact, error)
	// Has reports whether Get would need no download.
	Has(Ref) bool
}

// Size returns the total size of its files, in bytes.
func (a Artifact) Size() (total int64) {
	for _, file := range a.Files {
		total += file.Size
	}
	return total
}

// String describes r for messages.
func (r Ref) String() string {
	switch r.Kind {
	case Image:
		return fmt.Sprintf("image %s (%s)", r.Image(), r.Arch)
	case Chart:
		return fmt.Sprintf("chart %s %s", r.Name, r.Version)
	default:
		return fmt.Sprintf("%s %s (%s)", r.Name, r.Version, r.Arch)
	}
}

// Image returns name:tag, as containerd lists it.
func (r Ref) Image() string { return r.Name + ":" + r.Version }

// ParseImage reads an image name as people type it: "nginx" is docker.io/library/nginx:latest.
func ParseImage(image, arch string) (Ref, error) {
	if strings.Contains(image, "@") {
		return Ref{}, hint.Add(fmt.Errorf("image %q is named by digest, which is not supported", image),
			"name it by tag, as in nginx:1.27")
	}
	repository, tag := image, name.DefaultTag
	if i := strings.LastIndex(image, ":"); i > strings.LastIndex(image, "/") {
		repository, tag = image[:i], image[i+1:]
	}
	ref := Ref{Image, normalise(repository), tag, arch}
	if !imageName.MatchString(ref.Image()) {
		return Ref{}, hint.Add(fmt.Errorf("%q is not an image name", image),
			"write [registry/]repository[:tag], with the repository in lower case")
	}
	return ref, nil
}

var (
	imageName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9.-]*(:\d+)?(/[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*)+:\w[\w.-]{0,127}$`)
	chartURL  = regexp.MustCompile(`^(https?|oci)://[a-zA-Z0-9][a-zA-Z0-9.-]*(:\d+)?(/\w[\w.~-]*)+$`)
	// safeName matches a name that is safe as one element of a path or URL, on any system.
	safeName = regexp.MustCompile(`^\w[\w.+~-]*$`)
)

// normalise spells out Docker Hub's defaults, as containerd does.
func normalise(repository string) string {
	host, rest, found := strings.Cut(repository, "/")
	switch {
	case !found || (!strings.ContainsAny(host, ".:") && host != "localhost"):
		rest = repository
	case host != "docker.io" && host != name.DefaultRegistry:
		return repository
	}
	if !strings.Contains(rest, "/") {
		rest = "library/" + rest
	}
	return "docker.io/" + rest
}

// check refuses a malformed Ref, whose fields would otherwise end up in paths and addresses.
func (r Ref) check() error {
	var valid bool
	switch r.Kind {
	case Binary:
		valid = safeName.MatchString(r.Name) && safeName.MatchString(r.Arch)
	case Image:
		valid = imageName.MatchString(r.Image()) && r.Name == normalise(r.Name) && safeName.MatchString(r.Arch)
	case Chart:
		valid = (safeName.MatchString(r.Name) || chartURL.MatchString(r.Name)) && r.Arch == ""
	}
	if !valid || !safeName.MatchString(r.Version) {
		return fmt.Errorf("not a valid artifact: kind %q, name %q, version %q, arch %q", r.Kind, r.Name, r.Version, r.Arch)
	}
	return nil
}

// folder returns the folder of r's files within a cache or a new bundle, with forward slashes.
func (r Ref) folder() string {
	flat := strings.NewReplacer("/", "+", ":", "=").Replace(r.Name)
	return path.Join(string(r.Kind), flat, r.Version, r.Arch)
}
