package report

import (
	"bytes"
	"strconv"
	"unicode"
	"unicode/utf8"
)

// Printable escapes control characters, so that text from a host cannot control the terminal.
func Printable(text string) string { return string(appendPrintable(nil, []byte(text))) }

func appendPrintable(safe, text []byte) []byte {
	for line := range bytes.Lines(text) {
		line, hasCR := bytes.CutSuffix(line, []byte("\r\n"))
		if safe = appendEscaped(safe, line, spellOut); hasCR {
			safe = append(safe, '\n')
		}
	}
	return safe
}

// spellOut appends a character as Go would quote it, less the quotes.
func spellOut(safe []byte, r rune) []byte {
	var buffer [12]byte
	quoted := strconv.AppendQuoteRuneToASCII(buffer[:0], r)
	return append(safe, quoted[1:len(quoted)-1]...)
}

// appendEscaped leaves control characters to escape, and turns each byte that is not UTF-8 into U+FFFD.
func appendEscaped(safe, text []byte, escape func([]byte, rune) []byte) []byte {
	for {
		plain := plainLength(text)
		if safe, text = append(safe, text[:plain]...), text[plain:]; len(text) == 0 {
			return safe
		}
		r, size := utf8.DecodeRune(text)
		if text = text[size:]; unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			safe = escape(safe, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
}

// plainLength counts the harmless ASCII at the start of a text, which is nearly all of most.
func plainLength(text []byte) int {
	for i, b := range text {
		if (b < ' ' || b > '~') && b != '\n' && b != '\t' {
			return i
		}
	}
	return len(text)
}
