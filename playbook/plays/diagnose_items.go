package plays

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A host keeps each item to 160 KiB, and has fewer than a hundred. These limits are for one that does not.
const maxItemLine, maxItemsTotal = 1 << 20, 32 << 20

// An itemWriter takes a host's lines of "NAME BASE64", and adds each item as soon as it is whole.
type itemWriter struct {
	add   func(name, text string) error
	added map[string]bool
	total int
	line  []byte
}

// Reset drops what a lost link has cut short. The items that are added already will be passed over.
func (w *itemWriter) Reset() { w.line = w.line[:0] }

func (w *itemWriter) Write(data []byte) (int, error) {
	for part := range bytes.Lines(data) {
		w.line = append(w.line, part...)
		if len(w.line) > maxItemLine || w.total > maxItemsTotal {
			return 0, errors.New("the host's answer is too long to read")
		}
		if !bytes.HasSuffix(part, []byte("\n")) {
			break
		}
		if err := w.addLine(); err != nil {
			return 0, err
		}
		w.Reset()
	}
	return len(data), nil
}

func (w *itemWriter) addLine() error {
	word, encoded, _ := bytes.Cut(bytes.TrimSpace(w.line), []byte(" "))
	name := string(word)
	if w.added[name] {
		return nil
	}
	text, err := base64.StdEncoding.AppendDecode(nil, encoded)
	if err != nil || slices.Contains(strings.Split(name, "/"), "..") {
		return fmt.Errorf("the host's answer is damaged at %.60q", name)
	}
	w.added[name], w.total = true, w.total+len(w.line)
	return w.add(name, string(text))
}
