package redact

import "io"

// A Writer masks a stream as Bytes would mask the whole of it, however it is cut into writes.
type Writer struct {
	redactor *Redactor
	to       io.Writer
	// held is the stream's end, while that may be the start of a secret. Its first covered bytes belong to an earlier one.
	held    []byte
	covered int
	// masking is true if the last thing written was a mask, which a secret that follows at once shares.
	masking bool
}

func (w *Writer) Write(piece []byte) (int, error) {
	text := piece
	if len(w.held) > 0 {
		w.held = append(w.held, piece...)
		text = w.held
	}
	rest, err := w.pass(text, false)
	if err != nil {
		return 0, err
	}
	w.held = append(w.held[:0], rest...)
	return len(piece), nil
}

// Close writes what was held back. It does not close the other writer.
func (w *Writer) Close() error {
	_, err := w.pass(w.held, true)
	w.held = nil
	return err
}

// pass writes as much of the text as can be judged, and returns the rest.
func (w *Writer) pass(text []byte, isEnd bool) (rest []byte, err error) {
	for {
		start, length := w.redactor.next(text, isEnd)
		if start > w.covered {
			if _, err := w.to.Write(text[w.covered:start]); err != nil {
				return nil, err
			}
			w.masking = false
		}
		w.covered = max(w.covered-start, 0)
		if length == 0 {
			return text[start:], nil
		}
		if !w.masking {
			if _, err := io.WriteString(w.to, Mask); err != nil {
				return nil, err
			}
			w.masking = true
		}
		// Another secret may start inside this one.
		text, w.covered = text[start+1:], max(w.covered, length)-1
	}
}
