//go:build linux

package lab

import (
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

func TestCacheBuildsEachInputOnce(t *testing.T) {
	c := cache{t.TempDir(), log.New(io.Discard, "", 0)}
	var builds atomic.Int32
	var group errgroup.Group
	for _, input := range strings.Fields("a b a b a b a b") {
		group.Go(func() error {
			dir, err := c.entry(t.Context(), "thing", []string{input}, func(dir string) error {
				builds.Add(1)
				return os.WriteFile(filepath.Join(dir, input), nil, 0o644)
			})
			assert.FileExists(t, filepath.Join(dir, input))
			return err
		})
	}
	require.NoError(t, group.Wait())
	assert.EqualValues(t, 2, builds.Load())
}

func TestCacheForgetsAnUnfinishedBuild(t *testing.T) {
	c := cache{t.TempDir(), log.New(io.Discard, "", 0)}
	var partial string
	_, err := c.entry(t.Context(), "thing", nil, func(dir string) error {
		partial = dir
		return io.ErrUnexpectedEOF
	})
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)

	// A killed build cannot clean up after itself.
	require.NoError(t, os.MkdirAll(filepath.Join(partial, "debris"), 0o755))
	dir, err := c.entry(t.Context(), "thing", nil, func(dir string) error { return os.Mkdir(filepath.Join(dir, "whole"), 0o755) })
	require.NoError(t, err)
	assert.DirExists(t, filepath.Join(dir, "whole"))
	assert.NoDirExists(t, filepath.Join(dir, "debris"))
}

func TestAptConfiguration(t *testing.T) {
	assert.Equal(t, "http://mirror.example/debian/",
		debianMirror("Debian-Security|http://mirror.example/security/\nDebian|http://mirror.example/debian/\n"))
	assert.Empty(t, debianMirror("Ubuntu|http://mirror.example/ubuntu/\n"))
	options := transportOptions("Acquire::Languages \"none\";\nAcquire::http::Proxy \"http://proxy.example\";\n")
	assert.Contains(t, options, `Acquire::http::Proxy "http://proxy.example";`)
	assert.NotContains(t, options, "Languages")
}
