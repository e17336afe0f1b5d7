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
	return uploadOf(t, data, path)
}

func uploadOf(t *testing.T, data []byte, path string) Upload {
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

// withProgram puts a script before a program in the host's PATH. It finds the program in $real.
func withProgram(t *testing.T, name, script string) sshd.Option {
	program, err := exec.LookPath(name)
	require.NoError(t, err)
	bin := t.TempDir()
	require.NoError(t, os.Chmod(write(t, filepath.Join(bin, name), "#!/bin/sh\nreal="+shell.Quote(program)+"\n"+script+"\n"), 0o755))
	return sshd.Config("SetEnv HOME=" + bin + " PATH=" + bin + ":/usr/bin:/bin")
}

func TestUpload(t *testing.T) {
	t.Parallel()
	// Before BusyBox 1.29, dd could not read whole blocks from a pipe.
	oldDD := func(t *testing.T) sshd.Option {
		return withProgram(t, "dd", `case $* in *iflag*) exit 1 ;; esac; exec "$real" "$@"`)
	}
	for name, c := range map[string]struct {
		options    []sshd.Option
		size, sftp int
	}{
		"plain":               {nil, 5<<20 + 1, 0},
		"no sftp":             {[]sshd.Option{sshd.NoSFTP()}, 5<<20 + 1, 0},
		"one session":         {[]sshd.Option{sshd.Config("MaxSessions 1")}, 5<<20 + 1, 0},
		"old dd":              {[]sshd.Option{oldDD(t)}, 5<<20 + 1, 1},
		"old dd, no sftp":     {[]sshd.Option{oldDD(t), sshd.NoSFTP()}, 300 << 10, 0},
		"old dd, one session": {[]sshd.Option{oldDD(t), sshd.Config("MaxSessions 1")}, 300 << 10, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := sshd.Start(t, c.options...)
			target, relay := relayed(t, s)
			conn, path := dial(t, target), filepath.Join(t.TempDir(), "-it's $a\\\nname")
			var u Upload
			for _, size := range []int{0, 10, c.size} {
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

			next := newUpload(t, c.size, path)
			breakOff(t, target, relay, next, int64(c.size/2))
			require.Equal(t, read(t, u.Source), read(t, path), "the old file survives")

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
	u := newUpload(t, 1<<20, filepath.Join(t.TempDir(), "file"))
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

	for _, want := range []bool{true, false} {
		changed, err := conn.Upload(t.Context(), Upload{Source: u.Source, Path: "unreadable"})
		require.NoError(t, err)
		require.Equal(t, want, changed)
		require.Equal(t, "0\n", stdout(t, conn, Command{Script: "stat -c %a ~/unreadable"}))
	}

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

func TestUploadToADiskThatFillsUp(t *testing.T) {
	t.Parallel()
	disk := t.TempDir()
	conn := dial(t, targetOf(sshd.Start(t, sshd.Tmpfs(disk, "size=1m"), withProgram(t, "df", "exit 1"))))
	for _, u := range []Upload{newUpload(t, 8<<20, disk+"/file"), uploadOf(t, make([]byte, 8<<20), disk+"/file")} {
		require.ErrorContains(t, put(t, conn, u), "writing to "+disk+"/ failed: need 8192 KiB")
		require.Empty(t, stdout(t, conn, Command{Script: "ls -A " + shell.Quote(disk)}))
	}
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
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	busybox, err := exec.LookPath("busybox")
	if err != nil {
		t.Skip("needs busybox, which is not installed")
	}
	bin := t.TempDir()
	require.NoError(t, exec.CommandContext(t.Context(), busybox, "--install", "-s", bin).Run())
	onlyBusyBox := "ForceCommand PATH=" + bin + `; eval "exec sh ${SSH_ORIGINAL_COMMAND#exec /bin/sh}"`
	target, relay := relayed(t, sshd.Start(t, sshd.Config(onlyBusyBox)))
	conn := dial(t, target)
	require.Contains(t, stdout(t, conn, Command{Script: "readlink /proc/$$/exe"}), "busybox")
	requireOwnBytes(t, conn, false)
	path := filepath.Join(t.TempDir(), "file")
	relay.CutEvery(3 << 20)
	for _, u := range []Upload{newUpload(t, 1000, path), newUpload(t, 5<<20+1, path), uploadOf(t, make([]byte, 20<<20+1), path)} {
		require.NoError(t, put(t, conn, u))
		requireUploaded(t, u)
	}
	require.Less(t, relay.Sent(), int64(10<<20), "it resumes and compresses")
}
