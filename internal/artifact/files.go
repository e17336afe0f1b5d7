package artifact

import (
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
	hash, size := sha256.New(), counter(0)
	err := write(io.MultiWriter(hash, &size))
	return File{SHA256: hex.EncodeToString(hash.Sum(nil)), Size: int64(size)}, err
}

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}

func copyFrom(r io.Reader) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.Copy(w, r)
		return err
	}
}

// store writes one of ref's files under root, whole or not at all. The Path returned is
// relative to root. Nothing is synced: every reader checks the digest anyway.
func store(root string, ref Ref, name string, write func(io.Writer) error) (File, error) {
	if !word.MatchString(name) {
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

	mode := fs.FileMode(0o644)
	if ref.Kind == Binary {
		mode = 0o755
	}
	file, err := digest(func(hash io.Writer) error { return write(io.MultiWriter(partial, hash)) })
	if err := errors.Join(err, partial.Chmod(mode), partial.Close()); err != nil {
		return File{}, err
	}
	file.Name, file.Path = name, path.Join(ref.folder(), name)
	return file, os.Rename(partial.Name(), filepath.Join(dir, name))
}

// verify checks a's files under root against their digests.
func verify(root string, a Artifact) error {
	for _, want := range a.Files {
		// Unlike a plain open, this refuses a symbolic link that leads out of root.
		content, err := os.OpenInRoot(root, filepath.FromSlash(want.Path))
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s is missing", want.Path)
		}
		if err != nil {
			return err
		}
		got, err := digest(copyFrom(content))
		if err := errors.Join(err, content.Close()); err != nil {
			return err
		}
		if got.SHA256 != want.SHA256 || got.Size != want.Size {
			return fmt.Errorf("%s is damaged: it has %d bytes with SHA-256 %s, expected %d with %s",
				want.Path, got.Size, got.SHA256, want.Size, want.SHA256)
		}
	}
	return nil
}

// locate returns a with its paths joined to root.
func locate(root string, a Artifact) Artifact {
	located := Artifact{Ref: a.Ref}
	for _, file := range a.Files {
		file.Path = filepath.Join(root, filepath.FromSlash(file.Path))
		located.Files = append(located.Files, file)
	}
	return located
}
