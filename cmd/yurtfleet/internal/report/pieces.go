package report

import (
	"io"
	"iter"
	"unicode/utf8"
)

const pieceSize = 32 << 10

// pieces reads a command's output in parts that can be escaped one by one: none but the last ends within a character,
// or between CR and LF. A part is valid until the next. An error ends them, and is the spool's to report.
func pieces(output io.Reader) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		buffer := make([]byte, 512) // most outputs are short
		for held := 0; ; {
			n, err := io.ReadFull(output, buffer[held:])
			text, whole := buffer[:held+n], held+n
			if err == nil {
				whole = wholeLength(text)
			}
			if whole > 0 && !yield(text[:whole]) || err != nil {
				return
			}
			if len(buffer) < pieceSize {
				buffer = make([]byte, pieceSize)
			}
			held = copy(buffer, text[whole:])
		}
	}
}

// wholeLength leaves out an end whose meaning depends on what follows.
func wholeLength(text []byte) int {
	if text[len(text)-1] == '\r' {
		return len(text) - 1
	}
	for i := len(text) - 1; i > len(text)-utf8.UTFMax; i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRune(text[i:]) {
			return i
		}
	}
	return len(text)
}
