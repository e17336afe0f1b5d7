package transport

import (
	"math/rand/v2"
	"os"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type byteCount int64

func (c *byteCount) Write(p []byte) (int, error) {
	*c += byteCount(len(p))
	return len(p), nil
}

func TestCompressedSizeIsCloseToGzips(t *testing.T) {
	t.Parallel()
	program, err := os.ReadFile(os.Args[0])
	require.NoError(t, err)
	noise := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	source := tempFile(t, string(noise)+string(program))
	for name, part := range map[string]Section{
		"noise": {Size: 3 << 20}, "a program": {Offset: 3 << 20, Size: int64(len(program))}, "a short piece": {Offset: 4 << 20, Size: 70_000},
	} {
		var whole byteCount
		zipped := gzip.NewWriter(&whole)
		_, err := zipped.Write(append(noise, program...)[part.Offset:][:part.Size])
		require.NoError(t, err)
		require.NoError(t, zipped.Close())
		estimate, err := CompressedSize(Upload{Source: source, Section: &part})
		require.NoError(t, err)
		assert.InEpsilon(t, int64(whole), estimate, 0.1, name)
	}
	size, err := CompressedSize(Upload{Source: tempFile(t, "")})
	require.NoError(t, err)
	assert.Zero(t, size)
	size, err = CompressedSize(Upload{Source: source, Section: &Section{Size: 3<<20 + 200_000}})
	require.NoError(t, err)
	assert.EqualValues(t, 3<<20+200_000, size, "what hardly shrinks is sent as it is")
	_, err = CompressedSize(Upload{Source: source + ".missing"})
	require.Error(t, err)
}
