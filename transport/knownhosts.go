package transport

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// hostEntry is one line of a known_hosts file.
type hostEntry struct {
	marker     string
	patterns   []string
	salt, hash []byte // in place of patterns
	key        ssh.PublicKey
	path       string
	line       int
}

func (e hostEntry) origin() string { return fmt.Sprintf("%s:%d", e.path, e.line) }

func (e hostEntry) matches(name string) bool {
	if e.hash == nil {
		return matchList(e.patterns, strings.ToLower(name))
	}
	mac := hmac.New(sha1.New, e.salt)
	mac.Write([]byte(name))
	return hmac.Equal(mac.Sum(nil), e.hash)
}

// hostFile is a known_hosts file in memory. The knownhosts package would have
// to parse the whole file again for each new host, and takes only host:port
// as a name.
type hostFile struct {
	path string

	mu      sync.Mutex
	text    []byte
	seen    fs.FileInfo
	entries []hostEntry
}

func (f *hostFile) load() ([]hostEntry, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := f.refresh()
	return f.entries, err
}

// refresh reads the file again if it has changed, and parses only the new lines if it has just grown.
func (f *hostFile) refresh() error {
	info, err := os.Stat(f.path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		f.text, f.seen, f.entries = nil, nil, nil
		return nil
	}
	unchanged := err == nil && f.seen != nil && info.Size() == f.seen.Size() && info.ModTime().Equal(f.seen.ModTime())
	if f.path == os.DevNull || unchanged {
		return nil
	}
	text, err := os.ReadFile(f.path)
	if err != nil {
		return fmt.Errorf("read known hosts: %w", err)
	}
	added, grew := bytes.CutPrefix(text, f.text)
	if !grew || !bytes.HasSuffix(f.text, []byte("\n")) {
		added, f.text, f.entries = text, nil, nil
	}
	f.parse(added)
	f.seen = info
	return nil
}

// parse appends the entries in text. Like ssh, it skips lines that it cannot read.
func (f *hostFile) parse(text []byte) {
	number := bytes.Count(f.text, []byte("\n"))
	f.text = append(f.text, text...)
	for line := range bytes.Lines(text) {
		number++
		fields := strings.Fields(string(line))
		entry := hostEntry{path: f.path, line: number}
		if len(fields) > 0 && fields[0][0] == '@' {
			entry.marker, fields = fields[0][1:], fields[1:]
		}
		if len(fields) < 3 || fields[0][0] == '#' {
			continue
		}
		var err error
		if entry.key, _, _, _, err = ssh.ParseAuthorizedKey([]byte(fields[1] + " " + fields[2])); err != nil {
			continue
		}
		if hashed, ok := strings.CutPrefix(fields[0], "|1|"); ok {
			salt, hash, _ := strings.Cut(hashed, "|")
			entry.salt, _ = base64.StdEncoding.DecodeString(salt)
			entry.hash, _ = base64.StdEncoding.DecodeString(hash)
		} else {
			entry.patterns = strings.Split(strings.ToLower(fields[0]), ",")
		}
		f.entries = append(f.entries, entry)
	}
}

// record adds a key, unless another connection has recorded one for that name first. It returns the keys that the name
// has afterwards.
func (f *hostFile) record(name string, key ssh.PublicKey, hash bool) ([]hostEntry, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.refresh(); err != nil {
		return nil, err
	}
	var known []hostEntry
	for _, entry := range f.entries {
		if entry.marker == "" && entry.matches(name) {
			known = append(known, entry)
		}
	}
	if len(known) > 0 {
		return known, nil
	}
	if hash {
		name = knownhosts.HashHostname(name)
	}
	line := append([]byte(name+" "), ssh.MarshalAuthorizedKey(key)...)
	if len(f.text) > 0 && !bytes.HasSuffix(f.text, []byte("\n")) {
		line = append([]byte("\n"), line...)
	}
	if f.path == os.DevNull {
		f.parse(line) // a key must not change within one run either
		return []hostEntry{{key: key}}, nil
	}
	return []hostEntry{{key: key}}, appendFile(f.path, line)
}

func appendFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}
