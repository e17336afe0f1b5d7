package transport

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"hash"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
)

// hostEntry is one line of a known_hosts file.
type hostEntry struct {
	marker   string
	patterns []string
	hashed   *hashedName // in place of patterns
	key      ssh.PublicKey
	keyType  string
	path     string
	line     int
	position int // among the file's entries
}

// parseHostEntry returns nil for a line that it cannot read, which ssh skips too.
func parseHostEntry(line string) *hostEntry {
	e, fields := &hostEntry{}, strings.Fields(line)
	if len(fields) > 0 && fields[0][0] == '@' {
		e.marker, fields = fields[0][1:], fields[1:]
	}
	if len(fields) < 3 || fields[0][0] == '#' {
		return nil
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(fields[1] + " " + fields[2]))
	if err != nil {
		return nil
	}
	e.key, e.keyType = key, key.Type()
	if hashed, ok := strings.CutPrefix(fields[0], "|1|"); ok {
		e.hashed = parseHashedName(hashed)
	} else {
		e.patterns = strings.Split(strings.ToLower(fields[0]), ",")
	}
	return e
}

func (e *hostEntry) origin() string { return fmt.Sprintf("%s:%d", e.path, e.line) }

func (e *hostEntry) matches(name string) bool {
	if e.hashed != nil {
		return e.hashed.is(name)
	}
	return matchList(e.patterns, strings.ToLower(name))
}

// A hashedName has a salt of its own, so the only way to find a name is to try each line.
type hashedName struct {
	salt, sum []byte

	mu sync.Mutex
	// mac is kept, as one that is reset has half of its work done.
	mac     hash.Hash
	scratch []byte
}

func parseHashedName(text string) *hashedName {
	salt, sum, _ := strings.Cut(text, "|")
	var h hashedName
	h.salt, _ = base64.StdEncoding.DecodeString(salt) // a damaged one matches no name
	h.sum, _ = base64.StdEncoding.DecodeString(sum)
	return &h
}

func (h *hashedName) is(name string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.mac == nil {
		h.mac = hmac.New(sha1.New, h.salt)
	}
	h.mac.Reset()
	h.scratch = append(h.scratch[:0], name...)
	h.mac.Write(h.scratch)
	h.scratch = h.mac.Sum(h.scratch[:0])
	return bytes.Equal(h.scratch, h.sum)
}

// A hostIndex sorts the lines of a known_hosts file, so that a question is put to few of them. It only grows.
type hostIndex struct {
	path    string
	text    []byte
	lines   int
	entries []*hostEntry

	byKey       map[string][]*hostEntry // all entries, by the key's wire form
	authorities []*hostEntry
	// Each entry without a marker is in one of these three.
	byName       map[string][]*hostEntry
	hashedByType map[string][]*hostEntry
	wildcards    []*hostEntry
}

func newHostIndex(path string) *hostIndex {
	return &hostIndex{
		path: path, byKey: map[string][]*hostEntry{}, byName: map[string][]*hostEntry{}, hashedByType: map[string][]*hostEntry{},
	}
}

func (x *hostIndex) endsMidLine() bool { return len(x.text) > 0 && x.text[len(x.text)-1] != '\n' }

// add takes in more of the file. hashedFrom is the name behind a hashed line, if we wrote that line ourselves.
func (x *hostIndex) add(text []byte, hashedFrom string) {
	x.text = append(x.text, text...)
	for line := range bytes.Lines(text) {
		x.lines++
		if e := parseHostEntry(string(line)); e != nil {
			e.path, e.line, e.position = x.path, x.lines, len(x.entries)
			x.entries = append(x.entries, e)
			x.sort(e, strings.ToLower(hashedFrom))
		}
	}
}

func (x *hostIndex) sort(e *hostEntry, hashedFrom string) {
	wire := string(e.key.Marshal())
	x.byKey[wire] = append(x.byKey[wire], e)
	switch {
	case e.marker == "cert-authority":
		x.authorities = append(x.authorities, e)
	case e.marker != "":
	case e.hashed != nil && hashedFrom != "":
		x.byName[hashedFrom] = append(x.byName[hashedFrom], e)
	case e.hashed != nil:
		x.hashedByType[e.keyType] = append(x.hashedByType[e.keyType], e)
	case strings.ContainsAny(strings.Join(e.patterns, ""), "*?"):
		x.wildcards = append(x.wildcards, e)
	default:
		for _, name := range e.patterns {
			x.byName[name] = append(x.byName[name], e)
		}
	}
}
