package transport

import (
	"bytes"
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

	preamble, output, trailer []byte
	begun, closed             bool // whether the first and the second marker have come
	truncated                 bool
}

func (c *capture) write(p []byte) {
	if !c.begun {
		c.preamble = append(c.preamble, p...)
		var rest []byte
		c.preamble, rest, c.begun = bytes.Cut(c.preamble, c.marker)
		if !c.begun {
			c.preamble = tail(c.preamble, maxPreamble+len(p))
			return
		}
		p = rest
	}
	if c.closed {
		if !c.done() {
			c.trailer = append(c.trailer, p...)
		}
		return
	}
	from := max(len(c.output)-len(c.marker), 0) // a marker may span two writes
	c.output = append(c.output, p...)
	if i := bytes.Index(c.output[from:], c.marker); i >= 0 {
		c.trailer = bytes.Clone(c.output[from+i+len(c.marker):])
		c.output, c.closed = c.output[:from+i], true
	}
	if len(c.output) > 2*maxOutput {
		c.output, c.truncated = append(c.output[:0], tail(c.output, maxOutput+len(c.marker))...), true
	}
}

func (c *capture) done() bool { return bytes.Contains(c.trailer, []byte("\n")) }

// status is the exit code that follows the last marker on stdout.
func (c *capture) status() (int, error) {
	digits, _, _ := bytes.Cut(c.trailer, []byte("\n"))
	return strconv.Atoi(string(digits))
}

func (c *capture) result() (output []byte, truncated bool) {
	return tail(c.output, maxOutput), c.truncated || len(c.output) > maxOutput
}

func tail(data []byte, n int) []byte { return data[max(len(data)-n, 0):] }
