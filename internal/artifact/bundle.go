package artifact

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

// Bundle is a Source that reads a folder or a tar file, and never touches the network.
type Bundle struct {
	path      string
	files     fileSource
	artifacts []Artifact
	verified  memo
}

// A BundleError means that a bundle is damaged, or lacks something.
type BundleError struct {
	error
	// Lacks is true if its manifest does not list what was asked for.
	Lacks bool
}

func (e BundleError) Unwrap() error { return e.error }

// OpenBundle reads the manifest, and checks that each file exists and has its size. An artifact's digests are verified
// on its first Get.
func OpenBundle(path string) (*Bundle, error) {
	b, err := readBundle(path)
	if err != nil {
		return nil, err
	}
	for _, a := range b.artifacts {
		if _, err := locate(b.files, a); err != nil {
			return nil, b.damaged(a.Ref, err)
		}
	}
	return b, nil
}

func readBundle(path string) (b *Bundle, err error) {
	b = new(Bundle)
	if b.path, err = filepath.Abs(path); err == nil {
		err = b.readManifest()
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = hint.Addf(err,
			"a bundle is a folder with a %s, or a tar file of one; yurtfleet bundle create makes it", manifestName)
	}
	if err != nil {
		return nil, BundleError{error: fmt.Errorf("bundle %s: %w", b.path, err)}
	}
	return b, nil
}

func (b *Bundle) readManifest() error {
	info, err := os.Stat(b.path)
	if err != nil {
		return err
	}
	b.files = directory(b.path)
	if !info.IsDir() {
		if b.files, err = indexTar(b.path, info); err != nil {
			return err
		}
	}
	file, err := b.files.find(manifestName)
	if err != nil {
		return err
	}
	if file.Size > maxListing {
		return fmt.Errorf("%s has more than %d MiB", manifestName, maxListing>>20)
	}
	data, err := file.Read()
	if err == nil {
		b.artifacts, err = parseManifest(data)
	}
	return err
}

// Artifacts returns the manifest's artifacts, with paths relative to the bundle.
func (b *Bundle) Artifacts() []Artifact { return slices.Clone(b.artifacts) }

// Get returns ref. For containerd, runc, crictl and cni-plugins it falls back on whichever version the bundle has; the
// Artifact's Ref then says which.
func (b *Bundle) Get(ctx context.Context, ref Ref) (Artifact, error) {
	a, ok := b.find(ref)
	if !ok {
		const advice = "make the inventory and the bundle agree on versions, repositories and architectures"
		err := fmt.Errorf("bundle %s lacks %s; it has %s", b.path, ref, b.alternatives(ref))
		return Artifact{}, BundleError{Lacks: true, error: hint.Add(err, advice)}
	}
	return b.verified.get(ctx, a.Ref, func(context.Context, Ref) (Artifact, error) {
		located, err := verify(b.files, a)
		if err != nil {
			return Artifact{}, b.damaged(a.Ref, err)
		}
		return located, nil
	})
}

// Has implements Source.
func (b *Bundle) Has(ref Ref) bool {
	_, ok := b.find(ref)
	return ok
}

// VerifyBundle reads every file. Its error lists the damaged artifacts, and the needed ones that are missing.
func VerifyBundle(ctx context.Context, path string, needed []Ref) error {
	b, err := readBundle(path)
	if err != nil {
		return err
	}
	var problems []string
	for _, a := range b.artifacts {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if _, err := verify(b.files, a); err != nil {
			problems = append(problems, fmt.Sprintf("%s: %s", a.Ref, err))
		}
	}
	for _, ref := range needed {
		if !b.Has(ref) {
			problems = append(problems, "it lacks "+ref.String())
		}
	}
	if problems != nil {
		return BundleError{error: hint.Add(fmt.Errorf("bundle %s is not whole:\n%s", b.path, strings.Join(problems, "\n")),
			"copy or create it again")}
	}
	return nil
}

func (b *Bundle) damaged(ref Ref, err error) error {
	return BundleError{error: hint.Add(fmt.Errorf("bundle %s: %s: %w", b.path, ref, err),
		"copy or create the bundle again")}
}

func (b *Bundle) find(ref Ref) (Artifact, bool) {
	i := slices.IndexFunc(b.artifacts, func(a Artifact) bool { return a.Ref == ref })
	if i < 0 && acceptsAnyVersion(ref) {
		i = slices.IndexFunc(b.artifacts, func(a Artifact) bool { return a.Ref == Ref{ref.Kind, ref.Name, a.Version, ref.Arch} })
	}
	if i < 0 {
		return Artifact{}, false
	}
	return b.artifacts[i], true
}

// RequireVersion fails if the user named a version, and the bundle supplied another in its place.
func RequireVersion(a Artifact, named string) error {
	if named == "" || named == a.Version {
		return nil
	}
	err := fmt.Errorf("the bundle has %s, and the inventory names %s", a.Ref, named)
	return BundleError{Lacks: true, error: hint.Add(err, "make them agree, or leave the version out")}
}

// acceptsAnyVersion reports whether any bundled version of ref will do. That is so where yurtfleet normally picks the
// version, so that a newer yurtfleet can still use an older bundle.
func acceptsAnyVersion(ref Ref) bool {
	return ref.Kind == Binary && slices.Contains([]string{"containerd", "runc", "crictl", "cni-plugins"}, ref.Name)
}

// alternatives lists the bundle's artifacts with ref's name, or else all of its kind.
func (b *Bundle) alternatives(ref Ref) string {
	var sameName, others []string
	for _, a := range b.artifacts {
		switch {
		case a.Kind != ref.Kind:
		case path.Base(a.Name) == path.Base(ref.Name):
			sameName = append(sameName, a.String())
		default:
			others = append(others, a.String())
		}
	}
	switch {
	case sameName != nil:
		return strings.Join(sameName, ", ")
	case others != nil:
		return "only " + strings.Join(others, ", ")
	}
	return "no " + string(ref.Kind)
}
