package redact

import (
	"bytes"
	"encoding/binary"
	"slices"
)

const (
	// startLength is how many of a secret's first bytes the filter goes by.
	startLength = 4
	filterBits  = 18
)

// A secretSet finds any of its secrets in one pass over a text. Unlike an automaton, it need not be built anew for each
// secret that is added, and a join adds one for each host.
type secretSet struct {
	sorted [][]byte
	// These two rule out nearly every place in a text: by a hash of the bytes there, and for shorter secrets by the first byte.
	starts      [1 << filterBits]bool
	shortStarts [256]bool
}

func hashStart(text []byte) uint32 {
	const goldenRatio = 0x9e3779b1
	return binary.LittleEndian.Uint32(text) * goldenRatio >> (32 - filterBits)
}

func (s *secretSet) add(text string) (isNew bool) {
	secret := []byte(text)
	i, known := slices.BinarySearchFunc(s.sorted, secret, bytes.Compare)
	if known {
		return false
	}
	s.sorted = slices.Insert(s.sorted, i, secret)
	if len(secret) < startLength {
		s.shortStarts[secret[0]] = true
	} else {
		s.starts[hashStart(secret)] = true
	}
	return true
}

// next returns where the first secret starts, and the length of the longest one there. A length of 0 means that none
// starts before that place, and that the rest cannot be judged until more of the text has come.
func (s *secretSet) next(text []byte, isEnd bool) (start, length int) {
	for i, first := range text {
		rest := text[i:]
		if len(rest) >= startLength && !s.starts[hashStart(rest)] && !s.shortStarts[first] {
			continue
		}
		if !isEnd && s.continues(rest) {
			return i, 0
		}
		if length := s.longestAt(rest); length > 0 {
			return i, length
		}
	}
	return len(text), 0
}

// continues reports whether a longer secret starts with all of the text.
func (s *secretSet) continues(text []byte) bool {
	i, isSecret := slices.BinarySearchFunc(s.sorted, text, bytes.Compare)
	if isSecret {
		i++
	}
	return i < len(s.sorted) && bytes.HasPrefix(s.sorted[i], text)
}

// longestAt returns the length of the longest secret with which the text starts, or 0.
func (s *secretSet) longestAt(text []byte) int {
	for {
		i, isSecret := slices.BinarySearchFunc(s.sorted, text, bytes.Compare)
		if isSecret {
			return len(text)
		}
		if i == 0 {
			return 0
		}
		// Any secret that the text starts with is also a start of the one that sorts just before the text.
		before, common := s.sorted[i-1], 0
		for common < len(before) && before[common] == text[common] {
			common++
		}
		text = text[:common]
	}
}
