// Package archive writes the private tar files that yurtfleet leaves on the workstation, and reads its backups.
package archive

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

const privateMode = 0o600

// A Writer adds files to an archive. It is safe for concurrent use.
type Writer struct {
	mutex   sync.Mutex
	tar     *tar.Writer
	digests map[string]string
}

// CheckDestination refuses a path that is taken, or whose folder is missing.
func CheckDestination(path string) error {
	if _, err := os.Lstat(path); err == nil {
		return hint.Add(fmt.Errorf("%s exists, and is never overwritten", path), "name a new file")
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_, err := os.Stat(filepath.Dir(path))
	return err
}

// CreateCompressed writes a .tar.gz that only its owner can read, whole or not at all.
func CreateCompressed(path string, fill func(*Writer) error) error {
	return create(path, func(file *os.File) error {
		zipped := gzip.NewWriter(file)
		return errors.Join(write(zipped, fill), zipped.Close())
	})
}

func create(path string, fill func(*os.File) error) error {
	partial, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".partial-*") // with mode 0600
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	if err := errors.Join(fill(partial), partial.Sync(), partial.Close()); err != nil {
		return err
	}
	if err := CheckDestination(path); err != nil {
		return err
	}
	return os.Rename(partial.Name(), path)
}

func write(to io.Writer, fill func(*Writer) error) error {
	w := &Writer{tar: tar.NewWriter(to), digests: map[string]string{}}
	if err := fill(w); err != nil {
		return err
	}
	return w.tar.Close()
}

// Add adds a file that fits in memory.
func (w *Writer) Add(name string, content []byte) error {
	return w.stream(name, int64(len(content)), func(to io.Writer) error {
		_, err := to.Write(content)
		return err
	})
}

func (w *Writer) stream(name string, size int64, copyTo func(io.Writer) error) error {
	if !fs.ValidPath(name) {
		return fmt.Errorf("%q is not a plain path", name)
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if err := w.tar.WriteHeader(&tar.Header{Name: name, Size: size, Mode: privateMode, ModTime: time.Now()}); err != nil {
		return err
	}
	hash := sha256.New()
	if err := copyTo(io.MultiWriter(w.tar, hash)); err != nil {
		return err
	}
	w.digests[name] = hex.EncodeToString(hash.Sum(nil))
	return w.tar.Flush()
}
