package transport

import (
	"bytes"
	"io"
	"os"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// A gzipCache compresses each frame once for all hosts, and keeps it in a temporary file. Its errors are ignored, since
// a frame can always be sent uncompressed.
type gzipCache struct {
	ratios memo[string, float64]

	mu     sync.Mutex
	writer *gzip.Writer
	spool  *os.File
	end    int64
	spans  map[frameKey]span
	closed bool
}

type frameKey struct {
	source, sum string
	offset      int64
}

// span is a part of the spool. An empty one stands for a frame that does not shrink.
type span struct{ offset, length int64 }

// ratio estimates from samples what share of a file is left after compression.
func (c *gzipCache) ratio(s source) float64 {
	const samples, sampleSize, tooSmall = 16, 16 << 10, 4 << 10
	if s.size < tooSmall {
		return 1
	}
	ratio, _ := c.ratios.get(s.sum, func() (float64, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		var plain, compressedSize int64
		for offset := int64(0); offset < s.size; offset += max(s.size/samples, sampleSize) {
			length := min(sampleSize, s.size-offset)
			compressed, err := c.compress(s.file, offset, length)
			if err != nil {
				return 1, err
			}
			plain, compressedSize = plain+length, compressedSize+int64(len(compressed))
		}
		return float64(compressedSize) / float64(plain), nil
	})
	return ratio
}

// get returns a frame as a gzip stream, or nil if that is no smaller.
func (c *gzipCache) get(s source, offset, length int64) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := frameKey{s.name, s.sum, offset}
	if known, ok := c.spans[key]; ok {
		compressed := make([]byte, known.length)
		if _, err := c.spool.ReadAt(compressed, known.offset); err != nil || known.length == 0 {
			return nil
		}
		return compressed
	}
	compressed, err := c.compress(s.file, offset, length)
	if err != nil {
		return nil
	}
	if int64(len(compressed)) >= length {
		compressed = nil
	}
	c.store(key, compressed)
	return compressed
}

func (c *gzipCache) compress(file io.ReaderAt, offset, length int64) ([]byte, error) {
	var compressed bytes.Buffer
	if c.writer == nil {
		c.writer = gzip.NewWriter(nil)
	}
	c.writer.Reset(&compressed)
	if _, err := io.CopyN(c.writer, io.NewSectionReader(file, offset, length), length); err != nil {
		return nil, err
	}
	err := c.writer.Close()
	return compressed.Bytes(), err
}

func (c *gzipCache) store(key frameKey, compressed []byte) {
	if c.closed {
		return
	}
	if c.spool == nil {
		spool, err := os.CreateTemp("", "yurtfleet-packs-")
		if err != nil {
			return
		}
		_ = os.Remove(spool.Name()) // now, so that a crash leaves nothing; Windows allows it only in close
		c.spool, c.spans = spool, map[frameKey]span{}
	}
	if _, err := c.spool.WriteAt(compressed, c.end); err == nil {
		c.spans[key] = span{c.end, int64(len(compressed))}
		c.end += int64(len(compressed))
	}
}

func (c *gzipCache) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	if c.spool != nil {
		_ = c.spool.Close()
		_ = os.Remove(c.spool.Name())
	}
}
