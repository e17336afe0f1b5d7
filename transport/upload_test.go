package transport

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/internal/shell"
	"github.com/yurtfleet/yurtfleet/test/sshd"
)

func newUpload(t *testing.T, size int, path string) Upload {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return Upload{Source: tempFile(t, string(data)), SHA256: fmt.Sprintf("%x", sha256.Sum256(data)), Path: path, Mode: 0o750}
}

func put(t *testing.T, conn *Conn, u Upload) error {
	_, err := conn.Upload(t.Context(), u)
	return err
}

// requireUploaded also checks that nothing else is in the folder.
func requireUploaded(t *testing.T, u Upload) {
	t.Helper()
	require.Equal(t, u.SHA256, fmt.Sprintf("%x", sha256.Sum256([]byte(read(t, u.Path)))))
	info, err := os.Stat(u.Path)
	require.NoError(t, err)
	require.Equal(t, u.Mode, info.Mode())
	require.True(t, alone(u.Path)())
}

func alone(path string) func() bool {
	return func() bool {
		entries, err := os.ReadDir(filepath.Dir(path))
		return err == nil && len(entries) == 1
	}
}

func TestUpload(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		option sshd.Option
		sftp   int
	}{
		"sftp":        {sshd.Config(), 1},
		"no sftp":     {sshd.NoSFTP(), 0},
		"one session": {sshd.Config("MaxSessions 1"), 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := sshd.Start(t, c.option)
			target, relay := relayed(t, s)
			conn, path := dial(t, target), filepath.Join(t.TempDir(), "-it's $a\\\nname")
			var u Upload
			for _, size := range []int{0, 10, 5<<20 + 1} {
				u = newUpload(t, size, path)
				require.NoError(t, put(t, conn, u))
				requireUploaded(t, u)
			}
			requireLogged(t, s, "Starting session: subsystem", c.sftp)

			before := relay.Sent()
			u.Mode = 0o700 | fs.ModeSetuid
			require.NoError(t, put(t, conn, Upload{Source: u.Source, Path: path, Mode: u.Mode}))
			requireUploaded(t, u)
			require.Less(t, relay.Sent()-before, int64(20<<10), "the host has that content")

			next := newUpload(t, 6<<20, path)
			relay.CutAfter(3 << 20)
			require.ErrorIs(t, put(t, conn, next), ErrLinkLost)
			eventually(t, alone(path))
			requireUploaded(t, u)

			wrong := next
			wrong.SHA256 = strings.Repeat("0", 64)
			require.ErrorContains(t, put(t, conn, wrong), "do not have the SHA-256")
			requireUploaded(t, u)
		})
	}
}

func TestUploadsRunTogether(t *testing.T) {
	t.Parallel()
	conn := dial(t, targetOf(sshd.Start(t)))
	u := newUpload(t, minSFTPSize, filepath.Join(t.TempDir(), "file"))
	require.NoError(t, together(12, func(int) error { return put(t, conn, u) }))
	requireUploaded(t, u)
}

func TestUploadThroughSudo(t *testing.T) {
	t.Parallel()
	s := sshd.Start(t, sshd.WithAccount(sshd.Account{Sudoers: sudoPassword}))
	target := targetOf(s)
	target.SudoPassword = sshd.Password
	conn, folder := dial(t, target), filepath.Join(s.Home, "root-only")
	require.NoError(t, os.Mkdir(folder, 0o700))
	u := newUpload(t, 3<<20, filepath.Join(folder, "file"))
	require.ErrorContains(t, put(t, conn, u), "Permission denied")
	u.Root = true
	require.NoError(t, put(t, conn, u))
	requireUploaded(t, u)
	require.Equal(t, "0\n", stdout(t, conn, Command{Script: "stat -c %u " + shell.Quote(u.Path), Root: true}))

	require.NoError(t, put(t, conn, Upload{Source: u.Source, Path: "-relative", Mode: 0o644}))
	require.Equal(t, "tester 644\n", stdout(t, conn, Command{Script: "stat -c '%U %a' ~/-relative"}))
}

func TestUploadToAFullDisk(t *testing.T) {
	t.Parallel()
	disk := t.TempDir()
	conn := dial(t, targetOf(sshd.Start(t, sshd.Tmpfs(disk, "size=1m"))))
	err := put(t, conn, newUpload(t, 2<<20, disk+"/file"))
	require.ErrorContains(t, err, "not enough space in "+disk+"/: need 2048 KiB, 1024 KiB free")
	require.Empty(t, stdout(t, conn, Command{Script: "ls -A " + shell.Quote(disk)}))
}

func TestUploadRefusesBadInput(t *testing.T) {
	t.Parallel()
	conn := dial(t, targetOf(sshd.Start(t)))
	source, dir := tempFile(t, "content"), t.TempDir()
	for want, u := range map[string]Upload{
		"does not exist":     {Source: source, Path: dir + "/no/file"},
		"is a folder":        {Source: source, Path: dir},
		"must name a file":   {Source: source, Path: dir + "/"},
		"not a SHA-256":      {Source: source, Path: dir + "/file", SHA256: "abc"},
		"not a regular file": {Source: dir, Path: dir + "/file"},
		"no such file":       {Source: dir + "/missing", Path: dir + "/file"},
	} {
		require.ErrorContains(t, put(t, conn, u), want)
	}
}

func TestBusyBox(t *testing.T) {
	t.Parallel()
	busybox, err := exec.LookPath("busybox")
	if err != nil {
		t.Skip("needs busybox, which is not installed")
	}
	bin := t.TempDir()
	require.NoError(t, exec.CommandContext(t.Context(), busybox, "--install", "-s", bin).Run())
	onlyBusyBox := "ForceCommand PATH=" + bin + `; eval "exec sh ${SSH_ORIGINAL_COMMAND#exec /bin/sh}"`
	conn := dial(t, targetOf(sshd.Start(t, sshd.Config(onlyBusyBox))))
	require.Contains(t, stdout(t, conn, Command{Script: "readlink /proc/$$/exe"}), "busybox")
	requireOwnBytes(t, conn, false)
	u := newUpload(t, 1000, filepath.Join(t.TempDir(), "file"))
	require.NoError(t, put(t, conn, u))
	requireUploaded(t, u)
}
