//go:build linux

package transport

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/test/sshd"
)

func descriptorsOf(path string) (count int32) {
	links, _ := filepath.Glob("/proc/self/fd/*") // the pattern is valid
	for _, link := range links {
		if target, _ := os.Readlink(link); target == path { // it may have been closed meanwhile
			count++
		}
	}
	return count
}

func TestUploadsOfAFileShareADescriptor(t *testing.T) {
	t.Parallel()
	const uploads = 4
	conn, source, folder := dial(t, targetOf(sshd.Start(t))), tempFile(t, "content"), t.TempDir()
	sum, err := Checksum(t.Context(), source)
	require.NoError(t, err)
	var allUnderWay sync.WaitGroup
	allUnderWay.Add(uploads)
	var held atomic.Int32
	require.NoError(t, together(uploads, func(i int) error {
		count := sync.OnceFunc(func() {
			held.Add(descriptorsOf(source))
			allUnderWay.Done()
			allUnderWay.Wait()
		})
		_, err := conn.Upload(t.Context(), Upload{Source: source, SHA256: sum, Path: fmt.Sprint(folder, "/", i), Mode: 0o600, Progress: func(int64) { count() }})
		return err
	}))
	assert.EqualValues(t, uploads, held.Load(), "each has seen one")
	assert.Zero(t, descriptorsOf(source))
}
