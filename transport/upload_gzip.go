package transport

import (
	"bytes"
	"io"
	"os"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// A gzipCache compresses each piece once for all hosts, and keeps it in a temporary file. Its errors are ignored, since
// a piece can always be sent uncompressed.
type gzipCache struct {
	ratios  memo[string, float64]
	writers sync.Pool
	pieces  sync.Map // from a pieceKey to a function that returns its span

	mu     sync.Mutex
	spool  *os.File
	end    int64
	closed bool
}

type pieceKey struct {
	source, sum string
	offset      int64
}

// span is a part of the spool. An empty one stands for a piece that is sent uncompressed.
type span struct {
	spool          *os.File
	offset, length int64
}

// ratio estimates from samples what share of a file is left after compression.
func (c *gzipCache) ratio(s source) float64 {
	const samples, sampleSize, tooSmall = 16, 16 << 10, 4 << 10
	if s.size < tooSmall {
		return 1
	}
	ratio, _ := c.ratios.get(s.sum, func() (float64, error) {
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

// get returns a piece as a gzip stream, or nil if that is no smaller.
func (c *gzipCache) get(s source, offset, length int64) *io.SectionReader {
	once, _ := c.pieces.LoadOrStore(pieceKey{s.name, s.sum, offset}, sync.OnceValue(func() span {
		compressed, err := c.compress(s.file, offset, length)
		if err != nil || int64(len(compressed)) >= length {
			return span{}
		}
		return c.store(compressed)
	}))
	found := once.(func() span)()
	if found.length == 0 {
		return nil
	}
	return io.NewSectionReader(found.spool, found.offset, found.length)
}

func (c *gzipCache) compress(file io.ReaderAt, offset, length int64) ([]byte, error) {
	writer, pooled := c.writers.Get().(*gzip.Writer)
	if !pooled {
		writer = gzip.NewWriter(nil)
	}
	defer c.writers.Put(writer)
	var compressed bytes.Buffer
	writer.Reset(&compressed)
	if _, err := io.CopyN(writer, io.NewSectionReader(file, offset, length), length); err != nil {
		return nil, err
	}
	err := writer.Close()
	return compressed.Bytes(), err
}

func (c *gzipCache) store(compressed []byte) span {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return span{}
	}
	if c.spool == nil {
		spool, err := os.CreateTemp("", "yurtfleet-packs-")
		if err != nil {
			return span{}
		}
		_ = os.Remove(spool.Name()) // now, so that a crash leaves nothing; Windows allows it only in close
		c.spool = spool
	}
	stored := span{c.spool, c.end, int64(len(compressed))}
	if _, err := c.spool.WriteAt(compressed, c.end); err != nil {
		return span{}
	}
	c.end += stored.length
	return stored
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
