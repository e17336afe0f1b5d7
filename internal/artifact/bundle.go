package artifact

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Bundle is a Source that reads a folder and never touches the network.
type Bundle struct {
	dir       string
	artifacts []Artifact
	verified  memo
}

// OpenBundle reads dir's manifest. An artifact's files are verified on its first Get.
func OpenBundle(dir string) (*Bundle, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	artifacts, err := readManifest(filepath.Join(dir, manifestName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("bundle %s: %w\nhint: cluster.bundle names the folder that holds %s", dir, err, manifestName)
	}
	if err != nil {
		return nil, fmt.Errorf("bundle %s: %w", dir, err)
	}
	return &Bundle{dir: dir, artifacts: artifacts}, nil
}

// Get returns ref. For containerd, runc, crictl and cni-plugins it falls back on the
// version that the bundle has, which the Artifact then tells.
func (b *Bundle) Get(ctx context.Context, ref Ref) (Artifact, error) {
	a, ok := b.find(ref)
	if !ok {
		return Artifact{}, fmt.Errorf("bundle %s lacks %s; it has %s\nhint: make the inventory and the bundle agree on versions, repositories and architectures",
			b.dir, ref, b.alternatives(ref))
	}
	return b.verified.get(ctx, a.Ref, func(context.Context, Ref) (Artifact, error) {
		if err := verify(b.dir, a); err != nil {
			return Artifact{}, fmt.Errorf("bundle %s: %s: %w\nhint: copy or create the bundle again", b.dir, a.Ref, err)
		}
		return locate(b.dir, a), nil
	})
}

func (b *Bundle) find(ref Ref) (Artifact, bool) {
	i := slices.IndexFunc(b.artifacts, func(a Artifact) bool { return a.Ref == ref })
	if i < 0 && anyVersionServes(ref) {
		i = slices.IndexFunc(b.artifacts, func(a Artifact) bool { return a.Ref == Ref{ref.Kind, ref.Name, a.Version, ref.Arch} })
	}
	if i < 0 {
		return Artifact{}, false
	}
	return b.artifacts[i], true
}

// anyVersionServes holds where yurtfleet chooses the version, not the inventory: a newer
// yurtfleet must not outdate a bundle.
func anyVersionServes(ref Ref) bool {
	return ref.Kind == Binary && slices.Contains([]string{"containerd", "runc", "crictl", "cni-plugins"}, ref.Name)
}

// alternatives lists ref's namesakes in the bundle, or else everything of its kind.
func (b *Bundle) alternatives(ref Ref) string {
	var namesakes, others []string
	for _, a := range b.artifacts {
		switch {
		case a.Kind != ref.Kind:
		case path.Base(a.Name) == path.Base(ref.Name):
			namesakes = append(namesakes, a.String())
		default:
			others = append(others, a.String())
		}
	}
	switch {
	case namesakes != nil:
		return strings.Join(namesakes, ", ")
	case others != nil:
		return "only " + strings.Join(others, ", ")
	}
	return "no " + string(ref.Kind)
}
