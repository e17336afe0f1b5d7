package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"

	"github.com/pkg/sftp"
)

const (
	// minSFTPSize is the size below which SFTP's extra round trips cost more than the transfer.
	minSFTPSize = 32 << 10
	// sftpRequests of 32 KiB each fill sshd's window of 2 MiB.
	sftpRequests = 64
)

// openSFTP opens the partial file for a host whose dd can read a pipe only byte by byte. It creates
// nothing, so that it fails behind sudo, and on a server with another view of the disk, as in a chroot.
func (s *sender) openSFTP(ctx context.Context, k *link) (*sftp.File, func(), error) {
	// Do not block: waiting for a session slot while holding one could deadlock.
	session, err := k.newSession(ctx, false)
	if err != nil {
		return nil, nil, err
	}
	file, err := await(ctx, func() (*sftp.File, error) {
		in, inErr := session.StdinPipe()
		out, outErr := session.StdoutPipe()
		if err := errors.Join(inErr, outErr, session.RequestSubsystem("sftp")); err != nil {
			return nil, err
		}
		client, err := sftp.NewClientPipe(out, in, sftp.MaxConcurrentRequestsPerFile(sftpRequests))
		if err != nil {
			return nil, err
		}
		folder, _ := path.Split(s.path)
		if info, err := client.Stat(s.path); err == nil && info.IsDir() {
			folder = s.path + "/"
		}
		return client.OpenFile(folder+s.host.partial, os.O_WRONLY)
	}, nil)
	if err != nil {
		session.release()
		return nil, nil, err
	}
	return file, session.release, nil
}

// putSFTP writes a frame's content itself, and then tells the script.
func (s *sender) putSFTP(ctx context.Context, stdin io.Writer, file *sftp.File, offset, length int64) error {
	body := s.paced(ctx, io.NewSectionReader(s.file, offset, length))
	n, err := await(ctx, func() (int64, error) {
		if _, err := file.Seek(offset, io.SeekStart); err != nil {
			return 0, err
		}
		return file.ReadFromWithConcurrency(body, sftpRequests)
	}, nil)
	if err != nil {
		if ctx.Err() == nil {
			_, _ = fmt.Fprintln(stdin, "failed") // so that it cleans up
		}
		return err
	}
	s.sent += n
	_, err = fmt.Fprintln(stdin, "written", n, n)
	return err
}
