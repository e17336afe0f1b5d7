package transport

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

// maxIncludeDepth is OpenSSH's own limit.
const maxIncludeDepth = 16

// directive is one line of an ssh_config. The format is read here because
// kevinburke/ssh_config refuses a whole file for one Match that it does not
// know, and stock Fedora has such a line.
type directive struct {
	keyword  string // in lower case
	spelling string // as written
	args     []string
	text     string        // all that follows the keyword
	origin   string        // file:line
	included [][]directive // for Include, each file's lines
}

// config returns the lines that ssh would read, given -F file or not.
func (d *Dialer) config(file string) ([]directive, error) {
	return d.configs.get(file, func() ([]directive, error) {
		userDir := filepath.Join(d.local.home, ".ssh")
		if file == "none" {
			return nil, nil
		}
		if file != "" {
			return d.local.readConfig(d.local.expandHome(file), userDir, 0)
		}
		both := directive{keyword: "include"}
		for _, path := range []string{filepath.Join(userDir, "config"), filepath.Join(d.local.systemDir, "ssh_config")} {
			lines, err := d.local.readConfig(path, filepath.Dir(path), 0)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			both.included = append(both.included, lines)
		}
		return []directive{both}, nil
	})
}

// readConfig parses a file and those it includes, which are relative to dir.
func (w workstation) readConfig(path, dir string, depth int) ([]directive, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read ssh_config: %w", err)
	}
	var lines []directive
	for i, raw := range strings.Split(strings.TrimPrefix(string(text), "\ufeff"), "\n") {
		raw = strings.TrimSpace(raw)
		if raw == "" || raw[0] == '#' {
			continue
		}
		line, err := parseDirective(raw)
		line.origin = fmt.Sprintf("%s:%d", path, i+1)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", line.origin, err)
		}
		if line.keyword == "include" {
			if line.included, err = w.readIncludes(line, dir, depth+1); err != nil {
				return nil, err
			}
		}
		lines = append(lines, line)
	}
	return lines, nil
}

func (w workstation) readIncludes(line directive, dir string, depth int) ([][]directive, error) {
	if depth > maxIncludeDepth {
		return nil, hint.Add(fmt.Errorf("%s: Include is nested too deeply", line.origin), "does a file include itself?")
	}
	var files [][]directive
	for _, pattern := range line.args {
		if strings.Contains(pattern, "%") || strings.Contains(pattern, "${") {
			return nil, fmt.Errorf("%s: tokens in Include are not supported", line.origin)
		}
		pattern = w.expandHome(pattern)
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(dir, pattern)
		}
		paths, err := filepath.Glob(pattern)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", line.origin, err)
		}
		for _, path := range paths {
			hidden := strings.HasPrefix(filepath.Base(path), ".") && !strings.HasPrefix(filepath.Base(pattern), ".")
			if info, err := os.Stat(path); err != nil || info.IsDir() || hidden {
				continue
			}
			lines, err := w.readConfig(path, dir, depth)
			if err != nil {
				return nil, err
			}
			files = append(files, lines)
		}
	}
	return files, nil
}

func parseDirective(text string) (directive, error) {
	end := strings.IndexAny(text+" ", " \t=")
	line := directive{spelling: text[:end], keyword: strings.ToLower(text[:end])}
	line.text = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(text[end:]), "="))
	var err error
	if line.args, err = splitWords(line.text); err != nil {
		return line, err
	}
	if len(line.args) == 0 {
		return line, fmt.Errorf("%s needs a value", line.spelling)
	}
	return line, nil
}

// splitWords follows OpenSSH: either kind of quote groups, a backslash escapes
// only quotes, itself and a space, and a word that starts with # ends the line.
func splitWords(text string) ([]string, error) {
	var words []string
	for {
		text = strings.TrimLeft(text, " \t")
		if text == "" || text[0] == '#' {
			return words, nil
		}
		var word []byte
		var quote byte
		for ; text != "" && (quote != 0 || (text[0] != ' ' && text[0] != '\t')); text = text[1:] {
			switch c := text[0]; {
			case c == '\\' && len(text) > 1 && (strings.ContainsAny(text[1:2], `'"\`) || (quote == 0 && text[1] == ' ')):
				text = text[1:]
				word = append(word, text[0])
			case quote == 0 && (c == '"' || c == '\''):
				quote = c
			case quote != 0 && c == quote:
				quote = 0
			default:
				word = append(word, c)
			}
		}
		if quote != 0 {
			return nil, errors.New("a quote is not closed")
		}
		words = append(words, string(word))
	}
}
