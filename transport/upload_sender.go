package transport

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"time"
)

const (
	// frameUnit is the size of the smallest frame, and of each piece that is compressed.
	frameUnit = 256 << 10
	// maxFrame makes the host's few processes for each frame cheap.
	maxFrame = 8 << 20
	// sshWindow is how much sshd lets be on its way to one session.
	sshWindow = 2 << 20
)

// The most that may be left of a file for compression to pay, on any link and on a slow one.
const anyLink, slowLink = 0.25, 0.9

// sender feeds one session of the upload script.
type sender struct {
	source
	uplink          *uplink
	speed           *speedMeter
	path            string
	far             time.Duration
	linkDropped     bool // a link was lost before
	forceCompress   bool // compress even where that is slower
	host            *receiver
	resetStallTimer func()
	progress        func(bytes int64)

	kept      atomic.Pointer[int64] // bytes of the partial file that proved right, once known
	sent, got int64                 // bytes of frames on the wire, and those that the host confirmed
}

func (s *sender) send(ctx context.Context, k *link, stdin io.Writer) error {
	if err := s.host.waitUntil(ctx, func() bool { return s.host.ready }); err != nil {
		return err
	}
	kept, err := s.verifiedPrefix(ctx)
	if err != nil {
		return err
	}
	s.kept.Store(&kept)
	if _, err := fmt.Fprintln(stdin, kept); err != nil {
		return err
	}
	put := func(offset, length int64) error { return s.putRaw(ctx, stdin, offset, length) }
	compress := s.host.gzip && s.host.stream
	if !s.host.stream && s.size-kept >= minSFTPSize {
		if file, release, err := s.openSFTP(ctx, k); err == nil {
			defer release()
			put = func(offset, length int64) error { return s.putSFTP(ctx, stdin, file, offset, length) }
		}
	}
	s.speed.start()
	s.reportProgress(kept)
	for offset := kept; offset < s.size; {
		if err := s.waitForWindow(ctx); err != nil {
			return err
		}
		// Frames end on multiples of frameUnit, so that all hosts can share the compressed pieces.
		length := min(frameUnit-offset%frameUnit+s.extraLength(), s.size-offset)
		if compress && s.shouldCompress(k) {
			length, err = s.putCompressed(ctx, stdin, offset, length)
		} else {
			err = put(offset, length)
		}
		if err != nil {
			return err
		}
		offset += length
		s.reportProgress(offset)
	}
	_, err = fmt.Fprintln(stdin, "end")
	return err
}

// verifiedPrefix counts the bytes of the partial file up to the first wrong block.
func (s *sender) verifiedPrefix(ctx context.Context) (int64, error) {
	for _, b := range s.host.blocks {
		if sum, err := sumOf(s.file, b.offset, b.length); err != nil || sum != b.sum || ctx.Err() != nil {
			return min(max(b.offset, 0), s.size), err
		}
		s.resetStallTimer()
	}
	return min(max(s.host.have, 0), s.size), nil
}

// window returns how many bytes may be unconfirmed before the next frame. That much is lost with the link, so after a
// drop the window starts small and grows slowly.
func (s *sender) window() int64 {
	if s.linkDropped {
		return frameUnit + s.got/16
	}
	return 2*sshWindow + 2*s.got
}

// extraLength returns how much longer than frameUnit a frame may be. It grows with the window, more slowly after a
// drop.
func (s *sender) extraLength() int64 {
	share := s.window() / 2
	if s.linkDropped {
		share /= 4
	}
	return min(share/frameUnit*frameUnit, maxFrame)
}

func (s *sender) waitForWindow(ctx context.Context) error {
	return s.host.waitUntil(ctx, func() bool {
		s.speed.add(s.host.got - s.got)
		s.got = s.host.got
		return s.sent-s.got <= s.window()
	})
}

// shouldCompress reports whether the time saved on the wire is worth the CPU time at both ends.
func (s *sender) shouldCompress(k *link) bool {
	ratio := s.uplink.gzipped.ratio(s.source)
	linkIsTheLimit := s.forceCompress || s.uplink.isCapped() || s.speed.isSlow() || k.roundTrip.get() >= s.far
	return ratio <= anyLink || ratio <= slowLink && linkIsTheLimit
}

// putCompressed sends one frame for up to length bytes of the file, and returns for how many. It ends where
// pieces that shrink give way to those that do not, or the reverse.
func (s *sender) putCompressed(ctx context.Context, stdin io.Writer, offset, length int64) (plain int64, err error) {
	var pieces []io.Reader
	var packed int64
	for plain < length {
		size := min(frameUnit-(offset+plain)%frameUnit, length-plain)
		piece := s.uplink.gzipped.get(s.source, offset+plain, size)
		if plain > 0 && (piece == nil) != (pieces == nil) {
			break
		}
		if piece != nil {
			pieces, packed = append(pieces, piece), packed+piece.Size()
		}
		plain += size
	}
	if pieces == nil {
		return plain, s.putRaw(ctx, stdin, offset, plain)
	}
	return plain, s.frame(ctx, stdin, "gzip", io.MultiReader(pieces...), packed, plain) // gzip reads them as one
}

func (s *sender) putRaw(ctx context.Context, stdin io.Writer, offset, length int64) error {
	return s.frame(ctx, stdin, "raw", io.NewSectionReader(s.file, offset, length), length, length)
}

// frame sends one frame of length bytes, which decodes to plain bytes of the file.
func (s *sender) frame(ctx context.Context, stdin io.Writer, kind string, body io.Reader, length, plain int64) error {
	if _, err := fmt.Fprintln(stdin, kind, length, plain); err != nil {
		return err
	}
	n, err := io.CopyBuffer(stdin, s.paced(ctx, body), make([]byte, min(length, 128<<10)))
	s.sent += n
	if err == nil && n < length {
		return fmt.Errorf("%s has shrunk", s.name)
	}
	return err
}

func (s *sender) paced(ctx context.Context, body io.Reader) io.Reader {
	return pacedReader{ctx, body, s.uplink.limiter, func() {
		s.resetStallTimer()
		if plain, ok := body.(*io.SectionReader); ok { // such a frame can take minutes
			_, start, _ := plain.Outer()
			read, _ := plain.Seek(0, io.SeekCurrent)
			s.reportProgress(start + read)
		}
	}}
}

func (s *sender) reportProgress(offset int64) {
	if s.progress != nil {
		s.progress(offset)
	}
}
