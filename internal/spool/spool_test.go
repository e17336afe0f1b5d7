//go:build linux

package spool

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// fill writes in pieces that straddle the blocks.
func fill(s *Spool, data []byte) (*Stream, error) {
	stream := s.NewStream()
	_, _ = io.CopyBuffer(stream, struct{ io.Reader }{bytes.NewReader(data)}, make([]byte, 40_000))
	return stream, stream.Close()
}

func content(t *testing.T, s *Stream) []byte {
	data, err := io.ReadAll(s.Reader())
	require.NoError(t, err)
	return data
}

func TestStreamsShareOnePrivateFileWithoutAName(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	var s Spool
	defer s.Close()
	streams := make([]*Stream, 40)
	var all errgroup.Group
	for i := range streams {
		all.Go(func() (err error) {
			streams[i], err = fill(&s, noise(byte(i), i*blockSize/2+i%3))
			return err
		})
	}
	require.NoError(t, all.Wait())
	for i, stream := range streams {
		assert.True(t, bytes.Equal(noise(byte(i), i*blockSize/2+i%3), content(t, stream)), i)
	}
	info, err := s.file.Stat()
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	assert.Equal(t, folder, filepath.Dir(s.file.Name()))
	assert.NoFileExists(t, s.file.Name())
}

func TestTheRoomOfADiscardedStreamIsUsedAgain(t *testing.T) {
	var s Spool
	defer s.Close()
	const onDisk = 10 * blockSize
	for seed := range byte(3) {
		data := noise(seed, maxMemory+onDisk)
		stream, err := fill(&s, data)
		require.NoError(t, err)
		require.True(t, bytes.Equal(data, content(t, stream)))
		stream.Discard()
	}
	assert.EqualValues(t, onDisk, s.end)
}

func TestAFullDiskKeepsTheStartAndSaysSo(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_RDWR, 0)
	require.NoError(t, err)
	s := Spool{file: full}
	defer s.Close()
	data := noise(0, maxMemory+3*blockSize)
	stream, err := fill(&s, data)
	require.ErrorContains(t, err, "no space left on device\nhint: set TMPDIR")
	assert.True(t, bytes.Equal(data[:maxMemory], content(t, stream)))
}

func TestCloseReportsAStreamThatCouldNotBeRead(t *testing.T) {
	var s Spool
	stream, err := fill(&s, noise(0, maxMemory+1))
	require.NoError(t, err)
	require.NoError(t, s.file.Truncate(0))
	_, err = io.ReadAll(stream.Reader())
	require.Error(t, err)
	assert.ErrorContains(t, s.Close(), "read the output back")
}
