// Package textfile reads a text file that a user wrote, in UTF-8 or UTF-16, up to a size limit.
package textfile

import (
	"bytes"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits of a list of hosts, which are well above real use.
const (
	MaxSize  = 8 << 20
	MaxHosts = 20_000
)

// Read returns the text as UTF-8, converting from UTF-16 if it has that byte-order mark. Invalid bytes become U+FFFD.
func Read(r io.Reader, limit int64) ([]byte, error) {
	raw, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(raw)) > limit {
		return nil, fmt.Errorf("the file is larger than the limit of %d KiB", limit>>10)
	}
	return io.ReadAll(transform.NewReader(bytes.NewReader(raw), unicode.BOMOverride(unicode.UTF8.NewDecoder())))
}
