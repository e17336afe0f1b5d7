// Package spool holds any number of byte streams in bounded memory, with the rest in one temporary file.
package spool

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"runtime"
	"sync"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

const (
	blockSize = 64 << 10
	// maxMemory is how much all streams together keep in memory, so that a usual run needs no file.
	maxMemory = 16 << 20
)

// A Spool stores the blocks of its streams. Its file is private, and is gone when the process ends, however it ends.
// The zero value is ready, and safe for concurrent use.
type Spool struct {
	// Overflowing, if set, is called once, when the streams outgrow the memory. It must not use the Spool.
	Overflowing func()

	mutex    sync.Mutex
	inMemory int
	file     *os.File // nil until it is needed
	end      int64
	free     []int64 // the offsets of blocks that were discarded
	readErr  error
}

// A block is in memory, or else at an offset in the file.
type block struct {
	data   []byte
	offset int64
	size   int
}

// Close frees the file. It fails if a stream could not be read back, which its reader may have had no way to report.
func (s *Spool) Close() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.file != nil {
		_ = s.file.Close() // its content is not needed
	}
	return s.readErr
}

func (s *Spool) store(data []byte) (block, error) {
	b, file, err := s.allot(data)
	if file != nil {
		_, err = file.WriteAt(data, b.offset)
	}
	if err == nil {
		return b, nil
	}
	if file != nil {
		s.release([]block{b})
	}
	return b, hint.Add(err, "set TMPDIR to a folder with room for the output of all hosts")
}

// allot returns a block with a copy of the data, or else the file in which the caller must write it.
func (s *Spool) allot(data []byte) (b block, file *os.File, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	b.size = len(data)
	if s.inMemory+b.size <= maxMemory {
		s.inMemory += b.size
		b.data = bytes.Clone(data)
		return b, nil, nil
	}
	if s.file == nil {
		if s.file, err = createFile(); err != nil {
			return b, nil, err
		}
		if s.Overflowing != nil {
			s.Overflowing()
		}
	}
	if last := len(s.free) - 1; last >= 0 {
		b.offset, s.free = s.free[last], s.free[:last]
	} else {
		b.offset, s.end = s.end, s.end+blockSize
	}
	return b, s.file, nil
}

// read fills a buffer from a place in a block.
func (s *Spool) read(b block, from int, into []byte) error {
	if b.data != nil {
		copy(into, b.data[from:])
		return nil
	}
	_, err := s.file.ReadAt(into, b.offset+int64(from))
	if err == nil {
		return nil
	}
	err = fmt.Errorf("read the output back from its temporary file: %w", err)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.readErr = cmp.Or(s.readErr, err)
	return err
}

func (s *Spool) release(blocks []block) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, b := range blocks {
		if b.data != nil {
			s.inMemory -= b.size
		} else {
			s.free = append(s.free, b.offset)
		}
	}
}

// createFile prefers /var/tmp to Linux's /tmp, which is often in memory.
func createFile() (*os.File, error) {
	if runtime.GOOS == "linux" && os.Getenv("TMPDIR") == "" {
		if file, err := createUnnamed("/var/tmp"); err == nil {
			return file, nil
		}
	}
	return createUnnamed(os.TempDir())
}
