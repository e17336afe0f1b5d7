package artifact

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const lockPoll = 100 * time.Millisecond

// DefaultCacheDir returns $YURTFLEET_CACHE, or else yurtfleet's folder in the user's cache.
func DefaultCacheDir() (string, error) {
	if dir := os.Getenv("YURTFLEET_CACHE"); dir != "" {
		return dir, nil
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find the cache folder: %w\nhint: set YURTFLEET_CACHE", err)
	}
	return filepath.Join(dir, "yurtfleet"), nil
}

// cache is a folder that processes share. Each artifact has a folder in it, and beside that
// a lock and a manifest. The manifest is written last: without it there is no entry.
type cache struct{ dir string }

// get returns ref's entry. If that is absent or damaged, fill must store its files first.
func (c cache) get(ctx context.Context, ref Ref, fill func() ([]File, error)) (Artifact, error) {
	// A hit takes no lock, so a warm cache may be read-only.
	if a, ok := c.lookup(ref); ok {
		return a, nil
	}
	folder := c.folder(ref)
	if err := os.MkdirAll(filepath.Dir(folder), 0o755); err != nil {
		return Artifact{}, c.unusable(ref, err)
	}
	lock := flock.New(folder + ".lock")
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return Artifact{}, c.unusable(ref, err)
	}
	if a, ok := c.lookup(ref); ok {
		return a, nil
	}

	// This also sweeps up after a process that was killed.
	if err := c.remove(ref); err != nil {
		return Artifact{}, c.unusable(ref, err)
	}
	files, err := fill()
	if err != nil {
		_ = c.remove(ref) // The next attempt sweeps again.
		return Artifact{}, err
	}
	a := Artifact{ref, files}
	if err := writeManifest(folder+".json", []Artifact{a}); err != nil {
		return Artifact{}, c.unusable(ref, err)
	}
	return locate(c.dir, a), nil
}

func (c cache) lookup(ref Ref) (Artifact, bool) {
	listed, err := readManifest(c.folder(ref) + ".json")
	if err != nil || len(listed) != 1 || listed[0].Ref != ref || verify(c.dir, listed[0]) != nil {
		return Artifact{}, false
	}
	return locate(c.dir, listed[0]), true
}

func (c cache) remove(ref Ref) error {
	if err := os.RemoveAll(c.folder(ref) + ".json"); err != nil {
		return err
	}
	return os.RemoveAll(c.folder(ref))
}

func (c cache) folder(ref Ref) string { return filepath.Join(c.dir, filepath.FromSlash(ref.folder())) }

func (cache) unusable(ref Ref, err error) error {
	return fmt.Errorf("cache %s: %w\nhint: set YURTFLEET_CACHE to a writable folder with free space, or use cluster.bundle", ref, err)
}
