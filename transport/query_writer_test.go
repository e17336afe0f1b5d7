package transport

import (
	"bytes"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/test/sshd"
)

// A watchedBuffer calls afterWrite with all that it holds.
type watchedBuffer struct {
	bytes.Buffer
	afterWrite func(string)
}

func (b *watchedBuffer) Write(p []byte) (int, error) {
	defer func() { b.afterWrite(b.String()) }()
	return b.Buffer.Write(p)
}

func TestAQuerysWriterStartsAgainWithIt(t *testing.T) {
	t.Parallel()
	target, relay := relayed(t, sshd.Start(t))
	answer := &watchedBuffer{afterWrite: func(text string) {
		if text == "first\n" {
			relay.Cut()
		}
	}}
	script := fmt.Sprintf("if mkdir %q 2>/dev/null; then echo first; sleep 5; else echo second; fi", filepath.Join(t.TempDir(), "asked"))
	result, err := dial(t, target).Query(t.Context(), Command{Script: script, Stdout: answer})
	require.NoError(t, err)
	require.Equal(t, "second\n", answer.String())
	require.Empty(t, result.Stdout)
}
