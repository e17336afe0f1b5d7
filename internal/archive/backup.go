package archive

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"filippo.io/age"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

const (
	// backupFormat is the newest. It has EncryptionKey, without which a reader of format 1 would restore Secrets that nobody can read.
	backupFormat = 2
	// EncryptionKey is the file with the key of the Secrets in etcd. Not every cluster has one.
	EncryptionKey = "encryption.yaml"

	manifestName = "backup.json"
	snapshotName = "etcd.db"
	keyFolder    = "pki/"
	relaysName   = "relays.json"
	// maxSmallFile is the size limit for every file but the snapshot.
	maxSmallFile = 32 << 20
)

// SharedKeys are the files under /etc/kubernetes/pki that all masters have in common. kubeadm makes the others from them.
func SharedKeys() []string {
	return []string{
		"ca.crt", "ca.key", "sa.pub", "sa.key", "front-proxy-ca.crt", "front-proxy-ca.key", "etcd/ca.crt", "etcd/ca.key",
	}
}

// A Manifest describes a backup: its cluster, its time and its files.
type Manifest struct {
	Format  int       `json:"format"`
	Created time.Time `json:"created"`
	// Cluster is the hash of its CA, and Record the data of the ConfigMap kube-system/yurtfleet.
	Cluster string            `json:"cluster"`
	Record  map[string]string `json:"record"`
	// Files has the SHA-256 of each other file.
	Files map[string]string `json:"files,omitempty"`
}

// NewManifest returns the manifest for a snapshot that is about to be taken.
func NewManifest(cluster string, record map[string]string) Manifest {
	return Manifest{Format: 1, Created: time.Now().UTC().Truncate(time.Second), Cluster: cluster, Record: record}
}

// keyNames are those that a backup of that format has.
func (m Manifest) keyNames() []string {
	if m.Format < backupFormat {
		return SharedKeys()
	}
	return append(SharedKeys(), EncryptionKey)
}

// A Backup is a backup file that has been read and verified.
type Backup struct {
	Manifest
	// Keys has each of SharedKeys, and any EncryptionKey.
	Keys     map[string][]byte
	Snapshot Section
	// Relays is the state of the masters' relays, if they had any.
	Relays []byte
	// temporary is true if the snapshot has been decrypted into a file of its own.
	temporary bool
}

// Close removes the decrypted snapshot, if there is one.
func (b *Backup) Close() error {
	if !b.temporary {
		return nil
	}
	return os.Remove(b.Snapshot.Path)
}

// A Section is a part of a file.
type Section struct {
	Path, SHA256 string
	Offset, Size int64
}

// A Destination is a new file for a backup, which is encrypted if there are Recipients.
type Destination struct {
	Path       string
	Recipients []age.Recipient
	// Relays, if set, goes into it too.
	Relays []byte
}

// CreateBackup writes a tar file that only its owner can read. The file gets its name only once the content has been verified.
func CreateBackup(to Destination, manifest Manifest, keys map[string][]byte, size int64, snapshot func(io.Writer) error) error {
	if _, encrypts := keys[EncryptionKey]; encrypts {
		manifest.Format = backupFormat
	}
	fill := func(w *Writer) error {
		for _, name := range manifest.keyNames() {
			if err := w.Add(keyFolder+name, keys[name]); err != nil {
				return err
			}
		}
		if to.Relays != nil {
			if err := w.Add(relaysName, to.Relays); err != nil {
				return err
			}
		}
		if err := w.stream(snapshotName, size, snapshot); err != nil {
			return err
		}
		manifest.Files = maps.Clone(w.digests)
		text, err := json.MarshalIndent(manifest, "", "  ")
		if err != nil {
			return err
		}
		return w.Add(manifestName, append(text, '\n'))
	}
	return create(to.Path, func(file *os.File) error {
		if len(to.Recipients) > 0 {
			return writeEncrypted(file, to.Recipients, fill)
		}
		err := write(file, fill)
		if err == nil {
			_, err = openBackup(file.Name(), nil)
		}
		return err
	})
}

// OpenBackup verifies every file against the manifest, and the snapshot against the digest that etcd gave it.
// An encrypted backup needs one of the identities. The caller must close the result.
func OpenBackup(path string, identities ...age.Identity) (*Backup, error) {
	b, err := openBackup(path, identities)
	if err != nil {
		return nil, fmt.Errorf("backup %s: %w", path, err)
	}
	return b, nil
}

func openBackup(path string, identities []age.Identity) (*Backup, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if isEncrypted(file) {
		return decryptBackup(file, identities)
	}
	return readBackup(file, func(content io.Reader, size int64) (Section, error) {
		offset, err := file.Seek(0, io.SeekCurrent)
		if err != nil {
			return Section{}, err
		}
		digest, err := verifySnapshot(content, size)
		return Section{Path: path, SHA256: digest, Offset: offset, Size: size}, err
	})
}

// A snapshotReader verifies the snapshot as it comes by, and says where it can be read again.
type snapshotReader func(content io.Reader, size int64) (Section, error)

func readBackup(from io.Reader, readSnapshot snapshotReader) (*Backup, error) {
	small, snapshot, err := readEntries(from, readSnapshot)
	if err != nil {
		return nil, err
	}
	b := &Backup{Keys: map[string][]byte{}, Snapshot: snapshot}
	switch err := json.Unmarshal(small[manifestName], &b.Manifest); {
	case small[manifestName] == nil:
		return nil, fmt.Errorf("it has no %s, so it is cut short, or not what yurtfleet backup writes", manifestName)
	case b.Format > backupFormat:
		return nil, hint.Add(fmt.Errorf("it has format %d, and this yurtfleet reads up to %d", b.Format, backupFormat),
			"use a newer yurtfleet")
	case err != nil:
		return nil, fmt.Errorf("%s is damaged: %w", manifestName, err)
	}
	errs := []error{b.check(snapshotName, snapshot.SHA256, snapshot.Size)}
	for _, name := range b.keyNames() {
		key := small[keyFolder+name]
		b.Keys[name] = key
		errs = append(errs, b.check(keyFolder+name, fmt.Sprintf("%x", sha256.Sum256(key)), int64(len(key))))
	}
	if b.Files[relaysName] != "" {
		b.Relays = small[relaysName]
		errs = append(errs, b.check(relaysName, fmt.Sprintf("%x", sha256.Sum256(b.Relays)), int64(len(b.Relays))))
	}
	return b, errors.Join(errs...)
}

func (m Manifest) check(name, digest string, size int64) error {
	switch {
	case size == 0:
		return fmt.Errorf("%s is missing or empty", name)
	case digest != m.Files[name]:
		return fmt.Errorf("%s is damaged: it has the SHA-256 %s, expected %s", name, digest, m.Files[name])
	}
	return nil
}

func readEntries(from io.Reader, readSnapshot snapshotReader) (small map[string][]byte, snapshot Section, err error) {
	small = map[string][]byte{}
	for entries, first := tar.NewReader(from), true; ; first = false {
		header, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF):
			return small, snapshot, nil
		case err != nil && first:
			return nil, snapshot, hint.Add(errors.New("it is not a tar file"),
				"if it is compressed, or encrypted with anything but age, undo that first")
		case err != nil:
			return nil, snapshot, errors.New("it is cut short or damaged")
		}
		switch name := strings.TrimPrefix(header.Name, "./"); { // a backup that was repacked may have this prefix
		case name == snapshotName:
			snapshot, err = readSnapshot(entries, header.Size)
		case header.Size <= maxSmallFile && (name == manifestName || name == relaysName || isSharedKey(name)):
			small[name], err = io.ReadAll(entries)
		}
		if err != nil {
			return nil, snapshot, fmt.Errorf("%s is cut short or damaged: %w", header.Name, err)
		}
	}
}

func isSharedKey(name string) bool {
	return slices.ContainsFunc(Manifest{Format: backupFormat}.keyNames(), func(key string) bool { return name == keyFolder+key })
}

// verifySnapshot reads an etcd snapshot, which ends with the SHA-256 of all that comes before. It returns the digest of the whole.
func verifySnapshot(content io.Reader, size int64) (string, error) {
	hash, stated := sha256.New(), make([]byte, sha256.Size)
	if _, err := io.CopyN(hash, content, max(size-sha256.Size, 0)); err != nil {
		return "", err
	}
	if _, err := io.ReadFull(content, stated); err != nil {
		return "", err
	}
	if !bytes.Equal(stated, hash.Sum(nil)) {
		return "", errors.New("it does not end in its own digest")
	}
	hash.Write(stated)
	return hex.EncodeToString(hash.Sum(nil)), nil
}
