package transport

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/pkg/sftp"

	"github.com/yurtfleet/yurtfleet/internal/shell"
)

//go:embed scripts/upload.sh
var uploadScript string

const (
	uploadCue = "send\n"
	// minSFTPSize is the size below which SFTP's extra round trips cost more
	// than the transfer.
	minSFTPSize = 1 << 20
	// sftpRequests of 32 KiB each fill sshd's window of 2 MiB.
	sftpRequests = 64
)

// Upload is a local file to put on a host.
type Upload struct {
	Source string // local path
	SHA256 string // of the content, in hex; computed if empty
	Path   string // on the host; its folder must exist
	Name   string // if set, Path may be a folder, in which the file gets this name
	Mode   fs.FileMode
	Root   bool
}

// Upload streams a file to a temporary name beside its target, verifies it and
// renames it. If the host has that content already, only the mode is set.
func (c *Conn) Upload(ctx context.Context, u Upload) (changed bool, err error) {
	if err := c.upload(ctx, u, &changed); err != nil {
		return false, fmt.Errorf("upload %s: %w", u.Path, err)
	}
	return changed, nil
}

func (c *Conn) upload(ctx context.Context, u Upload, changed *bool) error {
	if u.Path == "" || u.Name == "" && strings.HasSuffix(u.Path, "/") {
		return errors.New("the path must name a file")
	}
	info, err := os.Stat(u.Source)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", u.Source)
	}
	file, err := os.Open(u.Source)
	if err != nil {
		return err
	}
	defer file.Close()
	sum, err := checksum(ctx, io.NewSectionReader(file, 0, info.Size()), u.SHA256)
	if err != nil {
		return err
	}

	ctx, clock, stop := watchdog(ctx, c.limits.stall, fmt.Errorf("no progress for %s", c.limits.stall))
	defer stop()
	source := progress{io.NewSectionReader(file, 0, info.Size()), func() { clock.Reset(c.limits.stall) }}
	target := u.Path
	if !path.IsAbs(target) {
		target = "./" + target // never an option
	}
	if u.Name != "" {
		r, err := c.Query(ctx, Command{Script: shell.Quote("test", "-d", target), Root: u.Root})
		if err != nil {
			return err
		}
		if r.ExitCode == 0 || strings.HasSuffix(target, "/") {
			target += "/" + u.Name
		}
	}
	folder, _ := path.Split(target)
	partial := folder + ".yurtfleet-upload-" + rand.Text()
	// SFTP acts as the login user, and so cannot follow sudo.
	useSFTP := info.Size() >= minSFTPSize && (!u.Root || c.endpoint.User == "root")
	sendErr := make(chan error, 1)
	args := shell.Quote(target, partial, sum, strconv.FormatInt(info.Size(), 10), octal(u.Mode), uploadCue)
	result, err := c.run(ctx, task{
		script: "set -- " + args + "\n" + uploadScript,
		root:   u.Root,
		cue:    uploadCue,
		feed: func(ctx context.Context, k *link, stdin io.Writer) {
			err := errNoSFTP
			if useSFTP {
				err = sendSFTP(ctx, k, partial, source)
			}
			if errors.Is(err, errNoSFTP) {
				_, err = io.Copy(stdin, source)
			}
			sendErr <- err
		},
	})
	*changed = len(result.Stdout) > 0
	if err != nil || result.ExitCode == 0 {
		return err
	}
	said := cmp.Or(strings.TrimSpace(string(result.Stderr)), fmt.Sprintf("exit status %d", result.ExitCode))
	select {
	case err := <-sendErr:
		if err != nil && !errors.Is(err, io.EOF) {
			return fmt.Errorf("%w: %s", err, said)
		}
	default:
	}
	return errors.New(said)
}

func checksum(ctx context.Context, content io.Reader, given string) (string, error) {
	if given == "" {
		return await(ctx, func() (string, error) {
			hash := sha256.New()
			_, err := io.Copy(hash, content)
			return hex.EncodeToString(hash.Sum(nil)), err
		}, nil)
	}
	if sum, err := hex.DecodeString(given); err != nil || len(sum) != sha256.Size {
		return "", fmt.Errorf("%q is not a SHA-256 in hex", given)
	}
	return strings.ToLower(given), nil
}

// octal writes a mode as stat prints it.
func octal(mode fs.FileMode) string {
	bits := uint64(mode.Perm())
	for flag, bit := range map[fs.FileMode]uint64{fs.ModeSetuid: 0o4000, fs.ModeSetgid: 0o2000, fs.ModeSticky: 0o1000} {
		if mode&flag != 0 {
			bits |= bit
		}
	}
	return strconv.FormatUint(bits, 8)
}

type progress struct {
	source io.Reader
	report func()
}

func (p progress) Read(buffer []byte) (int, error) {
	p.report()
	return p.source.Read(buffer)
}

// errNoSFTP means that nothing was read or sent, so another way may be tried.
var errNoSFTP = errors.New("SFTP is not available")

// sendSFTP fills a file that exists. It does not create one, so that an SFTP
// server with another view of the disk, as in a chroot, is not used.
func sendSFTP(ctx context.Context, k *link, name string, source io.Reader) error {
	// Waiting for a seat while holding one could deadlock.
	s, err := k.newSession(ctx, false)
	if err != nil {
		return errNoSFTP
	}
	release := context.AfterFunc(ctx, s.release)
	defer func() {
		if release() {
			s.release()
		}
	}()
	in, inErr := s.StdinPipe()
	out, outErr := s.StdoutPipe()
	if inErr != nil || outErr != nil || s.RequestSubsystem("sftp") != nil {
		return errNoSFTP
	}
	client, err := sftp.NewClientPipe(out, in, sftp.MaxConcurrentRequestsPerFile(sftpRequests))
	if err != nil {
		return errNoSFTP
	}
	file, err := client.OpenFile(name, os.O_WRONLY)
	if err != nil {
		return errNoSFTP
	}
	if _, err := file.ReadFromWithConcurrency(source, sftpRequests); err != nil {
		return err
	}
	return file.Close()
}
