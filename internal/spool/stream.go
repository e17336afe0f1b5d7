package spool

import "io"

// A Stream is written and closed, and can then be read any number of times. Only the reading is safe for concurrent use.
type Stream struct {
	spool  *Spool
	blocks []block
	// filling is the block that is not stored yet.
	filling []byte
	err     error
}

// NewStream returns an empty one.
func (s *Spool) NewStream() *Stream { return &Stream{spool: s} }

// Write never fails, so that its caller can go on to learn how a command ended. After an error it drops all, and Close reports that.
func (s *Stream) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0 && s.err == nil; {
		n := min(len(rest), blockSize-len(s.filling))
		s.filling, rest = append(s.filling, rest[:n]...), rest[n:]
		if len(s.filling) == blockSize {
			s.flush()
		}
	}
	return len(data), nil
}

func (s *Stream) flush() {
	var stored block
	if stored, s.err = s.spool.store(s.filling); s.err == nil {
		s.blocks = append(s.blocks, stored)
	}
	s.filling = s.filling[:0]
}

// Close ends the writing. With an error, the stream holds only the start of what was written.
func (s *Stream) Close() error {
	if len(s.filling) > 0 {
		s.flush()
	}
	s.filling = nil
	return s.err
}

// IsEmpty reports whether a closed stream holds nothing.
func (s *Stream) IsEmpty() bool { return len(s.blocks) == 0 }

// Discard empties the stream, and leaves its room to others.
func (s *Stream) Discard() {
	s.spool.release(s.blocks)
	s.blocks = nil
}

// Reader reads the stream from its start.
func (s *Stream) Reader() io.Reader { return &reader{spool: s.spool, blocks: s.blocks} }

type reader struct {
	spool  *Spool
	blocks []block
	from   int // in the first block
}

func (r *reader) Read(into []byte) (int, error) {
	if len(r.blocks) == 0 {
		return 0, io.EOF
	}
	b := r.blocks[0]
	n := min(len(into), b.size-r.from)
	if err := r.spool.read(b, r.from, into[:n]); err != nil {
		return 0, err
	}
	if r.from += n; r.from == b.size {
		r.blocks, r.from = r.blocks[1:], 0
	}
	return n, nil
}
