package archive

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"filippo.io/age"
	"golang.org/x/sync/errgroup"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

// writeEncrypted puts no plain text on the disk. We have no key to read the file back with, so the backup is verified on its way there.
func writeEncrypted(file io.Writer, recipients []age.Recipient, fill func(*Writer) error) error {
	encrypted, err := age.Encrypt(file, recipients...)
	if err != nil {
		return err
	}
	reader, writer := io.Pipe()
	var verifier errgroup.Group
	verifier.Go(func() error {
		defer io.Copy(io.Discard, reader) //nolint:errcheck // only so that the writer can finish
		_, err := readBackup(reader, func(content io.Reader, size int64) (Section, error) {
			digest, err := verifySnapshot(content, size)
			return Section{SHA256: digest, Size: size}, err
		})
		return err
	})
	err = write(io.MultiWriter(encrypted, writer), fill)
	_ = writer.Close() // which never fails
	return cmp.Or(err, verifier.Wait(), encrypted.Close())
}

func isEncrypted(file io.ReaderAt) bool {
	const intro = "age-encryption.org/"
	start := make([]byte, len(intro))
	_, _ = file.ReadAt(start, 0) // a shorter file is not
	return string(start) == intro
}

// decryptBackup keeps the keys in memory. The snapshot may be gigabytes, so that goes to a private file until the Backup is closed.
func decryptBackup(file io.Reader, identities []age.Identity) (*Backup, error) {
	if len(identities) == 0 {
		return nil, hint.Add(errors.New("it is encrypted"), "name the private key's file with --identity")
	}
	plain, err := age.Decrypt(file, identities...)
	if errors.As(err, new(*age.NoIdentityMatchError)) {
		return nil, errors.New("it is not encrypted to any of these identities")
	} else if err != nil {
		return nil, fmt.Errorf("decrypt it: %w", err)
	}
	buffered := bufio.NewReader(plain)
	if _, err := buffered.Peek(1); err != nil { // or it would pass for something that is no tar file
		return nil, fmt.Errorf("it is cut short or damaged: %w", err)
	}
	copied, err := os.CreateTemp("", "yurtfleet-snapshot-*") // with mode 0600
	if err != nil {
		return nil, err
	}
	b, err := readBackup(buffered, func(content io.Reader, size int64) (Section, error) {
		digest, err := verifySnapshot(io.TeeReader(content, copied), size)
		return Section{Path: copied.Name(), SHA256: digest, Size: size}, err
	})
	if err := errors.Join(err, copied.Close()); err != nil {
		return nil, errors.Join(err, os.Remove(copied.Name()))
	}
	b.temporary = true
	return b, nil
}
