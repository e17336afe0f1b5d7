package report

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"encoding/json"
	"io"

	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

// write writes one line. The commands' output may not fit in memory, so it is copied into the line's empty fields, in order.
func (j *JSON) write(line any, commands ...*plays.CommandResult) {
	var e jsonEncoder
	rest := bytes.Clone(e.encode(line))

	j.mutex.Lock()
	defer j.mutex.Unlock()
	// A closed output must not stop a run halfway, so its errors are dropped.
	out := bufio.NewWriter(j.out)
	defer out.Flush()
	// Within a string each quote is escaped, so a field's name is found nowhere else.
	fill := func(field string, output io.Reader) {
		end := bytes.Index(rest, []byte(field)) + len(field)
		_, _ = out.Write(rest[:end])
		rest = rest[end:]
		for piece := range pieces(output) {
			quoted := e.encode(string(piece))
			_, _ = out.Write(quoted[len(`"`) : len(quoted)-len(`"`+"\n")])
		}
	}
	for _, command := range commands {
		stdout, stderr := command.Readers()
		fill(`"stdout":"`, stdout)
		fill(`"stderr":"`, stderr)
	}
	_, _ = out.Write(rest)
}

// A jsonEncoder keeps its buffers from one value to the next.
type jsonEncoder struct {
	encoded bytes.Buffer
	safe    []byte
}

// encode returns a line that is valid until the next call.
func (e *jsonEncoder) encode(value any) []byte {
	e.encoded.Reset()
	encoder := json.NewEncoder(&e.encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // plain structs, into memory
	// JSON itself escapes only ASCII's control characters.
	e.safe = appendEscaped(e.safe[:0], e.encoded.Bytes(), func(safe []byte, r rune) []byte {
		return hex.AppendEncode(append(safe, `\u`...), []byte{byte(r >> 8), byte(r)})
	})
	return e.safe
}
