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
	mu       sync.Mutex
	updated  chan struct{}
	onOutput func()
	line     []byte // one that is not yet whole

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

func newReceiver(onOutput func()) *receiver {
	return &receiver{updated: make(chan struct{}, 1), onOutput: onOutput}
}

// Write takes the script's stdout.
func (r *receiver) Write(p []byte) (int, error) {
	r.onOutput()
	r.mu.Lock()
	defer r.mu.Unlock()
	for part := range bytes.Lines(p) {
		r.line = tail(append(r.line, part...), maxPreamble)
		if bytes.HasSuffix(part, []byte("\n")) {
			r.parseLine(string(r.line))
			r.line = nil
		}
	}
	select {
	case r.updated <- struct{}{}:
	default:
	}
	return len(p), nil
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
