package artifact

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// digest takes the SHA-256 and the size of what is written to it.
func digest(write func(io.Writer) error) (File, error) {
	hash, size := sha256.New(), byteCounter(0)
	err := write(io.MultiWriter(hash, &size))
	return File{SHA256: hex.EncodeToString(hash.Sum(nil)), Size: int64(size)}, err
}

type byteCounter int64

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}

func copyFrom(r io.Reader) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.Copy(w, r)
		return err
	}
}

func copyOf(path string) func(io.Writer) error {
	return func(w io.Writer) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		return copyFrom(file)(w)
	}
}

// store writes one of ref's files under root, whole or not at all. The Path returned is
// relative to root. Nothing is synced: every reader checks the digest anyway.
func store(root string, ref Ref, name string, write func(io.Writer) error) (File, error) {
	if !safeName.MatchString(name) {
		return File{}, fmt.Errorf("%q is not a plain file name", name)
	}
	dir := filepath.Join(root, filepath.FromSlash(ref.folder()))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return File{}, err
	}
	partial, err := os.CreateTemp(dir, ".partial-*")
	if err != nil {
		return File{}, err
	}
	defer os.Remove(partial.Name())

	file, err := digest(func(hash io.Writer) error { return write(io.MultiWriter(partial, hash)) })
	if err := errors.Join(err, partial.Chmod(ref.mode()), partial.Close()); err != nil {
		return File{}, err
	}
	file.Name, file.Path = name, path.Join(ref.folder(), name)
	return file, os.Rename(partial.Name(), filepath.Join(dir, name))
}

func (r Ref) mode() fs.FileMode {
	if r.Kind == Binary {
		return 0o755
	}
	return 0o644
}

// Read returns the content of a small file.
func (f File) Read() ([]byte, error) {
	var content bytes.Buffer
	err := f.copyTo(&content)
	return content.Bytes(), err
}

func (f File) copyTo(w io.Writer) error {
	file, err := os.Open(f.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.CopyN(w, io.NewSectionReader(file, f.Offset, f.Size), f.Size)
	return err
}

// A fileSource finds files by the paths in a manifest.
type fileSource interface {
	// find returns a file's Path, Offset and Size.
	find(path string) (File, error)
}

// A directory is a bundle or cache that is a folder.
type directory string

func (d directory) find(path string) (File, error) {
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return File{}, err
	}
	defer root.Close()
	info, err := root.Stat(filepath.FromSlash(path)) // os.Root refuses a symbolic link that leads outside
	switch {
	case err != nil:
		return File{}, err
	case !info.Mode().IsRegular():
		return File{}, fmt.Errorf("%s is not a regular file", path)
	}
	return File{Path: filepath.Join(string(d), filepath.FromSlash(path)), Size: info.Size()}, nil
}

// locate returns a with the real locations of its files. It fails if one is missing or has the wrong size.
func locate(in fileSource, a Artifact) (Artifact, error) {
	located := Artifact{Ref: a.Ref}
	for _, want := range a.Files {
		found, err := in.find(want.Path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return Artifact{}, fmt.Errorf("%s is missing", want.Path)
		case err != nil:
			return Artifact{}, err
		case found.Size != want.Size:
			return Artifact{}, fmt.Errorf("%s is damaged: it has %d bytes, expected %d", want.Path, found.Size, want.Size)
		}
		found.Name, found.SHA256 = want.Name, want.SHA256
		located.Files = append(located.Files, found)
	}
	return located, nil
}

// verify is locate, and checks the digests too.
func verify(in fileSource, a Artifact) (Artifact, error) {
	located, err := locate(in, a)
	for i, file := range located.Files {
		got, err := digest(file.copyTo)
		if err != nil {
			return Artifact{}, err
		}
		if got.SHA256 != file.SHA256 {
			return Artifact{}, fmt.Errorf("%s is damaged: it has the SHA-256 %s, expected %s",
				a.Files[i].Path, got.SHA256, file.SHA256)
		}
	}
	return located, err
}
