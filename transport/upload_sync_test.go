package transport

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/test/sshd"
)

func TestAWriteThatTheDiskLostKeepsTheOldFile(t *testing.T) {
	t.Parallel()
	failing := write(t, filepath.Join(t.TempDir(), "sync"), "#!/bin/sh\necho \"sync: error syncing '$1': Input/output error\" >&2\nexit 1\n")
	require.NoError(t, os.Chmod(failing, 0o700))
	conn := dial(t, targetOf(sshd.Start(t, sshd.Config("SetEnv PATH="+filepath.Dir(failing)+":/usr/bin:/bin"))))
	target := tempFile(t, "old")

	_, err := conn.Upload(t.Context(), Upload{Source: tempFile(t, "new"), Path: target, Mode: 0o600})
	require.ErrorContains(t, err, "Input/output error")
	require.Equal(t, "old", read(t, target))
	left, err := os.ReadDir(filepath.Dir(target))
	require.NoError(t, err)
	require.Len(t, left, 1)
}
