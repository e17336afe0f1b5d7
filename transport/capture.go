package transport

import (
	"bytes"
	"io"
	"strconv"
)

const (
	// maxOutput is how much of each stream a Result keeps, from the end.
	maxOutput = 16 << 20
	// maxPreamble is how much is kept, for error messages, of what the login prints before the script starts.
	maxPreamble = 4 << 10
)

// capture splits one output stream into its parts: preamble, marker, the script's output, marker, trailer.
type capture struct {
	marker []byte
	output io.Writer

	preamble, trailer []byte
	held              []byte // the end of the output so far, if it may be the start of a marker
	begun, closed     bool   // whether the first and the second marker have come
}

// write fails only if the output does.
func (c *capture) write(p []byte) error {
	if !c.begun {
		c.preamble = append(c.preamble, p...)
		var rest []byte
		c.preamble, rest, c.begun = bytes.Cut(c.preamble, c.marker)
		if !c.begun {
			c.preamble = tail(c.preamble, maxPreamble+len(p))
			return nil
		}
		p = rest
	}
	if c.closed {
		if !c.done() {
			c.trailer = append(c.trailer, p...)
		}
		return nil
	}
	if len(c.held) > 0 {
		p = append(c.held, p...)
	}
	output, trailer, closed := bytes.Cut(p, c.marker)
	c.trailer, c.closed, c.held = bytes.Clone(trailer), closed, nil
	for n := min(len(c.marker)-1, len(p)); n > 0 && !closed; n-- {
		if bytes.HasSuffix(p, c.marker[:n]) {
			output, c.held = p[:len(p)-n], bytes.Clone(c.marker[:n])
			break
		}
	}
	return c.pass(output)
}

// flush passes on what was held back, once it is known that no marker will come.
func (c *capture) flush() error { return c.pass(c.held) }

func (c *capture) pass(output []byte) (err error) {
	if len(output) > 0 {
		_, err = c.output.Write(output)
	}
	return err
}

func (c *capture) done() bool { return bytes.Contains(c.trailer, []byte("\n")) }

// status is the exit code that follows the last marker on stdout.
func (c *capture) status() (int, error) {
	digits, _, _ := bytes.Cut(c.trailer, []byte("\n"))
	return strconv.Atoi(string(digits))
}

// A tailBuffer keeps the last maxOutput bytes that are written to it.
type tailBuffer struct {
	data    []byte
	written int
}

func (b *tailBuffer) Write(p []byte) (int, error) {
	b.data, b.written = append(b.data, p...), b.written+len(p)
	if len(b.data) > maxOutput+maxOutput/2 {
		b.data = append(b.data[:0], b.bytes()...)
	}
	return len(p), nil
}

func (b *tailBuffer) bytes() []byte { return tail(b.data, maxOutput) }

func (b *tailBuffer) isTruncated() bool { return b.written > maxOutput }

func tail(data []byte, n int) []byte { return data[max(len(data)-n, 0):] }
