package artifact

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

// A tarFile is a tar bundle. It is read in place, so it needs no space to unpack.
type tarFile struct {
	// top is the folder in it that holds the manifest.
	top     string
	entries map[string]File
}

func (t tarFile) find(name string) (File, error) {
	file, ok := t.entries[path.Join(t.top, name)]
	switch {
	case !ok:
		return File{}, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	case file.Path == "":
		return File{}, fmt.Errorf("%s is not a regular file", name)
	}
	return file, nil
}

func indexTar(location string, info fs.FileInfo) (tarFile, error) {
	if !info.Mode().IsRegular() {
		return tarFile{}, errors.New("it is neither a folder nor a regular file")
	}
	file, err := os.Open(location)
	if err != nil {
		return tarFile{}, err
	}
	defer file.Close()
	t := tarFile{entries: map[string]File{}}
	for entries, last := tar.NewReader(file), ""; ; {
		header, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF):
			return t, nil
		case err != nil && last == "":
			return t, hint.Add(errors.New("it is not a tar file"), "if it is compressed, decompress it first")
		case err != nil:
			return t, hint.Add(fmt.Errorf("it is cut short or damaged, in or after %q", last),
				"copy or create the bundle again")
		}
		// We never unpack it, but a user might, so refuse unsafe paths.
		last = path.Clean(header.Name)
		if !fs.ValidPath(last) {
			return t, fmt.Errorf("%q is not a plain path inside the folder", header.Name)
		}
		var entry File
		switch header.Typeflag {
		case tar.TypeReg:
			entry = File{Path: location, Size: header.Size}
			if entry.Offset, err = file.Seek(0, io.SeekCurrent); err != nil {
				return t, err
			}
		case tar.TypeLink:
			entry = t.entries[path.Clean(header.Linkname)]
		}
		if folder := path.Dir(last); path.Base(last) == manifestName && (t.top == "" || len(folder) < len(t.top)) {
			t.top = folder
		}
		t.entries[last] = entry
	}
}

// checkNoExtraFiles fails if the tar file holds a file that is not part of the bundle.
func (t tarFile) checkNoExtraFiles(artifacts []Artifact) error {
	others := maps.Clone(t.entries)
	delete(others, path.Join(t.top, manifestName))
	for _, a := range artifacts {
		for _, file := range a.Files {
			delete(others, path.Join(t.top, file.Path))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(others)) {
		if others[name].Path != "" {
			return fmt.Errorf("it also holds %q", name)
		}
	}
	return nil
}

func isTarName(path string) bool { return strings.EqualFold(filepath.Ext(path), ".tar") }

// writeTar writes a bundle whole or not at all. The same artifacts give the same bytes.
func writeTar(ctx context.Context, location string, artifacts []Artifact) error {
	partial, err := os.CreateTemp(filepath.Dir(location), "."+filepath.Base(location)+".partial-*")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	if err := errors.Join(fillTar(ctx, partial, artifacts), partial.Chmod(0o644), partial.Sync(), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), location)
}

func fillTar(ctx context.Context, w io.Writer, artifacts []Artifact) error {
	archive := tar.NewWriter(w)
	add := func(name string, mode fs.FileMode, size int64, content func(io.Writer) error) error {
		if err := errors.Join(ctx.Err(), archive.WriteHeader(&tar.Header{Name: name, Mode: int64(mode), Size: size})); err != nil {
			return err
		}
		return content(archive)
	}
	listed := make([]Artifact, len(artifacts))
	for i, a := range artifacts {
		listed[i].Ref = a.Ref
		for _, file := range a.Files {
			file.Path = path.Join(a.folder(), file.Name)
			listed[i].Files = append(listed[i].Files, file)
		}
	}
	manifest := manifestOf(listed)
	if err := add(manifestName, 0o644, int64(len(manifest)), copyFrom(bytes.NewReader(manifest))); err != nil {
		return err
	}
	for i, a := range artifacts {
		for j, file := range a.Files {
			if err := add(listed[i].Files[j].Path, a.mode(), file.Size, file.copyTo); err != nil {
				return err
			}
		}
	}
	return archive.Close()
}
