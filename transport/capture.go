package transport

import (
	"bytes"
	"strconv"
)

const (
	// maxOutput is how much of each stream a Result keeps, from the end.
	maxOutput = 16 << 20
	// maxNoise is how much of the login's own output is kept for an error.
	maxNoise = 4 << 10
)

// capture takes one stream apart: noise, marker, output, marker, trailer.
type capture struct {
	marker []byte

	noise, output, trailer []byte
	begun, ended           bool
	truncated              bool
}

func (c *capture) write(p []byte) {
	if !c.begun {
		c.noise = append(c.noise, p...)
		var rest []byte
		if c.noise, rest, c.begun = bytes.Cut(c.noise, c.marker); !c.begun {
			c.noise = tail(c.noise, maxNoise+len(p))
			return
		}
		p = rest
	}
	if c.ended {
		if !c.done() {
			c.trailer = append(c.trailer, p...)
		}
		return
	}
	from := max(len(c.output)-len(c.marker), 0) // a marker may span two writes
	c.output = append(c.output, p...)
	if i := bytes.Index(c.output[from:], c.marker); i >= 0 {
		c.trailer = bytes.Clone(c.output[from+i+len(c.marker):])
		c.output, c.ended = c.output[:from+i], true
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
