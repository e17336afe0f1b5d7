//go:build linux

package artifact

import (
	"errors"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEntryThatCannotBeOpenedJustNowStays(t *testing.T) {
	site, dir := releases(t), t.TempDir()
	cached, err := upstreamAt(site.URL, dir).Get(t.Context(), kubelet())
	require.NoError(t, err)
	site.Close()

	giveBack := forbidOpening(t)
	_, err = cache{dir}.get(t.Context(), kubelet(), func() ([]File, error) { return nil, errors.New("offline") })
	giveBack()
	require.ErrorIs(t, err, syscall.EMFILE)
	require.ErrorContains(t, err, "ulimit -n")
	again, err := upstreamAt(site.URL, dir).Get(t.Context(), kubelet())
	require.NoError(t, err)
	require.Equal(t, cached, again)
}

// forbidOpening sets the limit on open files to none.
func forbidOpening(t *testing.T) (giveBack func()) {
	var before syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &before))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: before.Max}))
	return func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &before)) }
}
