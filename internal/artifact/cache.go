package artifact

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

const lockPoll = 100 * time.Millisecond

var errNotCached = errors.New("not in the cache")

// DefaultCacheDir returns $YURTFLEET_CACHE, or else yurtfleet's folder in the user's cache.
func DefaultCacheDir() (string, error) {
	if dir := os.Getenv("YURTFLEET_CACHE"); dir != "" {
		return dir, nil
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", hint.Add(fmt.Errorf("find the cache folder: %w", err), "set YURTFLEET_CACHE")
	}
	return filepath.Join(dir, "yurtfleet"), nil
}

// cache is a folder that processes share. Each artifact has a folder in it, with a lock file and a manifest beside
// that. The manifest is written last: without it there is no entry.
type cache struct{ dir string }

// get returns ref's entry. If that is missing or damaged, it calls fill, under a lock, to store the files.
func (c cache) get(ctx context.Context, ref Ref, fill func() ([]File, error)) (Artifact, error) {
	// A hit takes no lock, so a warm cache may be read-only.
	if a, err := c.lookup(ref); !errors.Is(err, errNotCached) {
		return a, err
	}
	folder := c.folder(ref)
	if err := os.MkdirAll(filepath.Dir(folder), 0o755); err != nil {
		return Artifact{}, c.unusableError(ref, err)
	}
	lock := flock.New(folder + ".lock")
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return Artifact{}, c.unusableError(ref, err)
	}
	if a, err := c.lookup(ref); !errors.Is(err, errNotCached) {
		return a, err
	}

	// This also cleans up after a process that was killed.
	if err := c.remove(ref); err != nil {
		return Artifact{}, c.unusableError(ref, err)
	}
	files, err := fill()
	if !transient(err) && ctx.Err() == nil { // otherwise keep them, for the next attempt to resume
		_ = os.RemoveAll(c.downloads(ref)) // best effort
	}
	if err != nil {
		_ = c.remove(ref) // if this fails, the next attempt cleans up
		return Artifact{}, err
	}
	a := Artifact{ref, files}
	if err := writeManifest(folder+".json", []Artifact{a}); err != nil {
		return Artifact{}, c.unusableError(ref, err)
	}
	return locate(directory(c.dir), a)
}

// lookup returns errNotCached for an entry that is missing or damaged. Running out of files or memory is another error,
// so that a good entry is not deleted.
func (c cache) lookup(ref Ref) (Artifact, error) {
	a, err := c.read(ref)
	switch {
	case err == nil:
		return a, nil
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE), errors.Is(err, syscall.ENOMEM):
		return Artifact{}, hint.Add(fmt.Errorf("read %s from the cache: %w", ref, err),
			"raise the limit on open files (ulimit -n) or free some memory, or lower --concurrency")
	}
	return Artifact{}, errNotCached
}

func (c cache) read(ref Ref) (Artifact, error) {
	data, err := os.ReadFile(c.folder(ref) + ".json")
	if err != nil {
		return Artifact{}, err
	}
	listed, err := parseManifest(data)
	if err != nil || len(listed) != 1 || listed[0].Ref != ref {
		return Artifact{}, errNotCached
	}
	return verify(directory(c.dir), listed[0])
}

func (c cache) remove(ref Ref) error {
	if err := os.RemoveAll(c.folder(ref) + ".json"); err != nil {
		return err
	}
	return os.RemoveAll(c.folder(ref))
}

func (c cache) folder(ref Ref) string { return filepath.Join(c.dir, filepath.FromSlash(ref.folder())) }

// downloads returns the folder for ref's partial downloads, each named by its expected SHA-256.
func (c cache) downloads(ref Ref) string { return c.folder(ref) + ".downloads" }

func (cache) unusableError(ref Ref, err error) error {
	return hint.Add(fmt.Errorf("cache %s: %w", ref, err),
		"set YURTFLEET_CACHE to a writable folder with free space, or use cluster.bundle")
}
