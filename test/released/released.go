// Package released holds what each release stored, as that release wrote it. Every later one must open it whole, so no file here is ever edited.
//
// A folder is named after its release's commit. The journals and the record are from a lab's master and edge host. The backup is of
// a cluster without OpenYurt, with the Secret default/before; its keys open nothing else. The bundle's files are short stand-ins.
package released

import (
	"bytes"
	"compress/gzip"
	"embed"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// First is the commit of the first release, whose formats all have the version 1.
const First = "37638fa"

//go:embed 37638fa
var files embed.FS

// Read returns a release's file, unpacked if it is compressed.
func Read(t testing.TB, release, name string) []byte {
	t.Helper()
	content, err := files.ReadFile(release + "/" + name)
	require.NoError(t, err)
	if !strings.HasSuffix(name, ".gz") {
		return content
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(content))
	require.NoError(t, err)
	content, err = io.ReadAll(unpacker)
	require.NoError(t, err)
	return content
}

// Path is that of a temporary copy of what Read returns.
func Path(t testing.TB, release, name string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), strings.TrimSuffix(name, ".gz"))
	require.NoError(t, os.WriteFile(path, Read(t, release, name), 0o600))
	return path
}
