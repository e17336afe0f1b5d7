package inventory

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/yurtfleet/yurtfleet/internal/textfile"
)

// localPath reads a path on the workstation. It is empty if the value is omitted or wrong.
func (v value) localPath() (path string) {
	pathInto(&path).read(v)
	return path
}

// readTextFile reads a file of up to limit bytes, in UTF-8 or UTF-16.
func readTextFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := textfile.Read(file, limit)
	return text, withPrefix(path, err)
}

// readValidText is readTextFile, but refuses bytes that are not valid text.
func readValidText(path string, limit int64) (string, error) {
	text, err := readTextFile(path, limit)
	if err != nil {
		return "", err
	}
	if strings.ContainsRune(string(text), utf8.RuneError) {
		return "", hinted(path+" is not valid UTF-8", "save the file as UTF-8")
	}
	return string(text), nil
}

// parsePath makes a path on the workstation absolute.
func (s *source) parsePath(text string) (string, error) {
	const hint = "write ~/ for your home folder; relative paths start at the inventory's folder"
	switch {
	case strings.ContainsFunc(text, unicode.IsControl):
		return "", errors.New("a path cannot hold line breaks or other control characters")
	case text == "~" || strings.HasPrefix(filepath.ToSlash(text), "~/"):
		home, err := os.UserHomeDir()
		return filepath.Join(home, text[1:]), err
	case strings.HasPrefix(text, "~"), strings.HasPrefix(text, "$"):
		return "", hinted(fmt.Sprintf("%.100q is not expanded", text), hint)
	case filepath.IsAbs(text):
		return filepath.Clean(text), nil
	}
	return filepath.Join(s.dir, text), nil
}
