package artifact

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

// CheckDestination fails if CreateBundle would replace something other than a bundle, or if the name suggests a
// compressed file.
func CheckDestination(path string) error {
	if slices.Contains([]string{".gz", ".tgz", ".zst", ".xz", ".bz2", ".zip"}, strings.ToLower(filepath.Ext(path))) {
		return hint.Add(fmt.Errorf("%s: a bundle is not compressed, as it is read in place", path),
			"end the name in .tar")
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.IsDir() && isEmptyFolder(path), info.Mode().IsRegular() && info.Size() == 0:
		return nil
	}
	old, err := readBundle(path)
	if err == nil {
		if archive, isTar := old.files.(tarFile); isTar { // a tar file is replaced whole
			err = archive.checkNoExtraFiles(old.artifacts)
		}
	}
	if err != nil {
		cause, _, _ := strings.Cut(err.Error(), "\n")
		return hint.Add(fmt.Errorf("%s exists, and is not a bundle that can be replaced (%s)", path, cause),
			"remove it, or choose another name")
	}
	return nil
}

func isEmptyFolder(path string) bool {
	entries, err := os.ReadDir(path)
	return err == nil && len(entries) == 0
}

// CreateBundle writes refs to path: as a tar file if path is a file, or is new and ends in .tar, and otherwise as a
// folder. It calls fetched for each artifact that it gets, from many goroutines.
func CreateBundle(ctx context.Context, path string, from Source, refs []Ref, fetched func(Artifact)) error {
	artifacts, err := GetAll(ctx, notifyingSource{from, fetched}, refs)
	if err != nil {
		return err
	}
	slices.SortFunc(artifacts, byFolder)
	artifacts = slices.CompactFunc(artifacts, func(a, b Artifact) bool { return a.Ref == b.Ref })
	write := writeFolder
	if info, err := os.Stat(path); (err == nil && !info.IsDir()) || (err != nil && isTarName(path)) {
		write = writeTar
	}
	if err = os.MkdirAll(filepath.Dir(path), 0o755); err == nil {
		err = write(ctx, path, artifacts)
	}
	if err != nil {
		return fmt.Errorf("write the bundle %s: %w", path, err)
	}
	return nil
}

// GetAll gets a few artifacts at a time, and returns them in the order of refs.
func GetAll(ctx context.Context, from Source, refs []Ref) ([]Artifact, error) {
	const parallel = 3
	artifacts := make([]Artifact, len(refs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	for i, ref := range refs {
		group.Go(func() (err error) {
			artifacts[i], err = from.Get(ctx, ref)
			return err
		})
	}
	return artifacts, group.Wait()
}

type notifyingSource struct {
	Source
	onFetched func(Artifact)
}

func (o notifyingSource) Get(ctx context.Context, ref Ref) (Artifact, error) {
	a, err := o.Source.Get(ctx, ref)
	if err == nil {
		o.onFetched(a)
	}
	return a, err
}

// writeFolder writes a bundle into a folder. Of what is already there, it removes only files that the earlier manifest
// listed.
func writeFolder(ctx context.Context, dir string, artifacts []Artifact) error {
	w, err := NewBundleWriter(dir)
	if err != nil {
		return err
	}
	old, err := readBundle(dir)
	if err != nil { // An empty manifest makes the folder a bundle, which the next attempt may replace.
		if old, err = new(Bundle), w.Close(); err != nil {
			return err
		}
	}
	listed := map[string]bool{manifestName: true}
	for _, a := range artifacts {
		contents := map[string]func(io.Writer) error{}
		for _, file := range a.Files {
			contents[file.Name], listed[a.folder()+"/"+file.Name] = file.copyTo, true
		}
		if err := errors.Join(ctx.Err(), w.add(a.Ref, contents)); err != nil {
			return err
		}
	}
	if err := w.Close(); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, a := range old.artifacts {
		for _, file := range a.Files {
			// Remove the file, and then its parent folders while they are empty.
			for stale := filepath.FromSlash(file.Path); !listed[file.Path] && stale != "." && root.Remove(stale) == nil; {
				stale = filepath.Dir(stale)
			}
		}
	}
	return nil
}
