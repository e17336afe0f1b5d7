package transport

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// receiver is the state of the upload script on the host, parsed from its output so far.
type receiver struct {
	mu      sync.Mutex
	updated chan struct{}
	parsed  int // bytes of its stdout

	// These do not change once ready is set.
	blocks       []blockSum
	have         int64  // bytes in the partial file
	partial      string // its name
	gzip, stream bool   // whether it can inflate, and read frames quickly from a pipe
	ready        bool

	got              int64 // bytes of frames, as they were on the wire
	changed, corrupt bool
}

type blockSum struct {
	offset, length int64
	sum            string
}

func newReceiver() *receiver { return &receiver{updated: make(chan struct{}, 1)} }

// onOutput is given all of stdout so far, and parses the new lines.
func (r *receiver) onOutput(stdout []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for line := range bytes.Lines(stdout[min(r.parsed, len(stdout)):]) {
		if bytes.HasSuffix(line, []byte("\n")) {
			r.parsed += len(line)
			r.parseLine(string(line))
		}
	}
	select {
	case r.updated <- struct{}{}:
	default:
	}
}

func (r *receiver) parseLine(line string) {
	var b blockSum
	switch words := strings.Fields(line); {
	case len(words) == 2 && words[0] == "got":
		n, _ := strconv.ParseInt(words[1], 10, 64)
		r.got += n
	case line == "changed\n":
		r.changed = true
	case line == "corrupt\n":
		r.corrupt = true
	case r.ready:
	case len(words) >= 3 && words[0] == "ready":
		r.have, _ = strconv.ParseInt(words[1], 10, 64)
		r.partial, r.gzip, r.stream = words[2], slices.Contains(words, "gzip"), slices.Contains(words, "stream")
		r.ready, r.changed = true, true
	default:
		if _, err := fmt.Sscanf(line, "block %d %d %s", &b.offset, &b.length, &b.sum); err == nil {
			r.blocks = append(r.blocks, b)
		}
	}
}

// waitUntil waits for a condition on the receiver's fields.
func (r *receiver) waitUntil(ctx context.Context, condition func() bool) error {
	for {
		r.mu.Lock()
		met := condition()
		r.mu.Unlock()
		if met {
			return nil
		}
		select {
		case <-r.updated:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
