package transport

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/test/sshd"
)

// breakOff plays a run that ends with its link, and returns the partial file that it leaves.
func breakOff(t *testing.T, target Target, relay *sshd.Relay, u Upload, after int64) string {
	t.Helper()
	conn := dial(t, target)
	conn.limits.reconnect = 0
	relay.CutAfter(after)
	require.ErrorIs(t, put(t, conn, u), ErrLinkLost)
	partial := partialOf(u)
	require.NotEmpty(t, partial)
	eventually(t, func() bool { return !isOpen(partial) })
	return partial
}

func partialOf(u Upload) string {
	if found, _ := filepath.Glob(filepath.Join(filepath.Dir(u.Path), ".yurtfleet-upload-*-"+u.SHA256)); len(found) == 1 {
		return found[0]
	}
	return ""
}

func isOpen(path string) bool {
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/3")
	for _, descriptor := range descriptors {
		if name, _ := os.Readlink(descriptor); name == path {
			return true
		}
	}
	return false
}

func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// wireBytes uploads, checks the outcome, and returns what that took.
func wireBytes(t *testing.T, conn *Conn, relay *sshd.Relay, u Upload) int64 {
	t.Helper()
	before := relay.Sent()
	changed, err := conn.Upload(t.Context(), u)
	require.NoError(t, err)
	require.True(t, changed)
	requireUploaded(t, u)
	return relay.Sent() - before
}

func TestUploadOverALinkThatKeepsDropping(t *testing.T) {
	t.Parallel()
	for name, options := range map[string][]sshd.Option{
		"as the login user": nil,
		"through sudo":      {sshd.WithAccount(sshd.Account{Sudoers: sudoPassword})},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const size = 64_000_000
			target, relay := relayed(t, sshd.Start(t, options...))
			target.SudoPassword = sshd.Password
			relay.CutEvery(8_000_000)
			conn, u := dial(t, target), newUpload(t, size, filepath.Join(t.TempDir(), "file"))
			u.Root = options != nil || os.Getuid() == 0
			conn.limits.reconnect = time.Second // far less than all of it takes: progress must renew it
			wireBytes(t, conn, relay, u)
			t.Logf("%.3f times its size, over %d connections", float64(relay.Sent())/size, relay.Connections())
			require.Greater(t, relay.Connections(), 8)
			require.LessOrEqual(t, relay.Sent(), int64(size*1.25))
		})
	}
}

func TestUploadResumesInALaterRun(t *testing.T) {
	t.Parallel()
	const size, overhead = 10 << 20, 64 << 10
	overwrite := func(t *testing.T, path string, offset int64, data []byte) {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		require.NoError(t, err)
		_, err = file.WriteAt(data, offset)
		require.NoError(t, err)
		require.NoError(t, file.Close())
	}
	// Each returns how much of the partial file is still of use.
	for name, damage := range map[string]func(t *testing.T, partial string, have int64) int64{
		"intact": func(_ *testing.T, _ string, have int64) int64 { return have },
		"garbage at its end": func(t *testing.T, partial string, have int64) int64 {
			overwrite(t, partial, have, make([]byte, 5000))
			return have - have%verifyBlock
		},
		"longer than the source": func(t *testing.T, partial string, have int64) int64 {
			overwrite(t, partial, have, make([]byte, size))
			return have - have%verifyBlock
		},
		"a hole": func(t *testing.T, partial string, _ int64) int64 {
			overwrite(t, partial, 2*verifyBlock+100, make([]byte, 32<<10))
			return 2 * verifyBlock
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			target, relay := relayed(t, sshd.Start(t))
			u := newUpload(t, size, filepath.Join(t.TempDir(), "file"))
			partial := breakOff(t, target, relay, u, 7<<20)
			require.Greater(t, sizeOf(partial), int64(4<<20))
			require.NoFileExists(t, u.Path)
			missing := size - damage(t, partial, sizeOf(partial))
			require.InDelta(t, missing, wireBytes(t, dial(t, target), relay, u), overhead)
		})
	}
}

func TestUploadLeavesAlonePartialFilesThatAreLinks(t *testing.T) {
	t.Parallel()
	target, relay := relayed(t, sshd.Start(t))
	for _, link := range []func(string, string) error{os.Symlink, os.Link} {
		u, other := newUpload(t, 1<<20, filepath.Join(t.TempDir(), "file")), tempFile(t, "not ours")
		partial := breakOff(t, target, relay, u, 512<<10)
		require.NoError(t, os.Remove(partial))
		require.NoError(t, link(other, partial))
		require.NoError(t, put(t, dial(t, target), u))
		require.Equal(t, "not ours", read(t, other))
		require.NoError(t, os.Remove(partial))
		requireUploaded(t, u)
	}
}

func TestUploadOvertakesASessionThatStillWrites(t *testing.T) {
	t.Parallel()
	target := targetOf(sshd.Start(t))
	u := uploadOf(t, append([]byte("#!/bin/sh\necho runs; exit\n"), read(t, newUpload(t, 16<<20, "").Source)...), filepath.Join(t.TempDir(), "program"))
	slow, err := newDialer(t, Options{Bandwidth: 200 << 10}).Dial(t.Context(), target)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	contextError := make(chan error, 1)
	go func() {
		_, err := slow.Upload(ctx, u)
		contextError <- err
	}()
	eventually(t, func() bool { return sizeOf(partialOf(u)) > 0 })

	conn := dial(t, target)
	require.NoError(t, put(t, conn, u))
	require.Equal(t, "runs\n", stdout(t, conn, Command{Script: u.Path}))
	cancel()
	require.ErrorIs(t, <-contextError, context.Canceled)
	requireUploaded(t, u)
}

func TestUploadStartsOverIfVerifiedBytesHaveGoneBad(t *testing.T) {
	t.Parallel()
	target, relay := relayed(t, sshd.Start(t))
	u := newUpload(t, 4<<20, filepath.Join(t.TempDir(), "file"))
	partial := breakOff(t, target, relay, u, 3<<20)
	require.NoError(t, os.WriteFile(partial, make([]byte, verifyBlock), 0o600))
	afterPowerCut := &transfer{Upload: u, conn: dial(t, target), speed: &speedMeter{}, verified: verifyBlock}
	require.NoError(t, afterPowerCut.run(t.Context()))
	require.True(t, afterPowerCut.resumed)
	requireUploaded(t, u)
}
