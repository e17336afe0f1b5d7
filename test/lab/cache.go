//go:build linux

package lab

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

// cache holds what is slow to make. All labs share it.
type cache struct {
	dir string
	say *log.Logger
}

func openCache(say *log.Logger) (cache, error) {
	dir := os.Getenv("YURTFLEET_LAB_CACHE")
	if dir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return cache{}, fmt.Errorf("%w\nhint: set YURTFLEET_LAB_CACHE", err)
		}
		dir = filepath.Join(base, "yurtfleet-lab")
	}
	dir, err := resolve(dir)
	if err != nil {
		return cache{}, err
	}
	return cache{dir, say}, os.MkdirAll(dir, 0o755)
}

// entry returns the folder that build fills from inputs, and builds it if no one has.
// The folder gets its name only when it is complete.
func (c cache) entry(ctx context.Context, name string, inputs []string, build func(dir string) error) (string, error) {
	key := sha256.Sum256(fmt.Appendf(nil, "%q", inputs))
	dir := filepath.Join(c.dir, fmt.Sprintf("%s-%x", name, key[:6]))
	if exists(dir) {
		return dir, nil
	}
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 10*pollInterval); err != nil {
		return "", fmt.Errorf("wait for another build of %s: %w", name, err)
	}
	defer lock.Close()
	if exists(dir) {
		return dir, nil
	}

	c.say.Printf("Caching %s in %s", name, c.dir)
	partial := dir + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return "", err
	}
	if err := os.Mkdir(partial, 0o700); err != nil {
		return "", err
	}
	defer os.RemoveAll(partial)
	if err := build(partial); err != nil {
		return "", fmt.Errorf("build %s: %w", name, err)
	}
	if err := syncFileSystem(partial); err != nil {
		return "", err
	}
	return dir, os.Rename(partial, dir)
}

// syncFileSystem keeps a crash of the machine from leaving a named entry with empty files.
func syncFileSystem(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return unix.Syncfs(int(f.Fd()))
}

// digest sums up the names and contents of the given files and folders.
func digest(root fs.FS, paths ...string) (string, error) {
	sum := sha256.New()
	for _, path := range paths {
		err := fs.WalkDir(root, path, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			f, err := root.Open(name)
			if err != nil {
				return err
			}
			defer f.Close()
			size, err := io.Copy(sum, f)
			fmt.Fprintln(sum, name, size)
			return err
		})
		if err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), nil
}
