package inventory

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// parse reads text as a single YAML document. If ok is true, its aliases are safe to follow.
func (s *source) parse(text []byte) (root value, ok bool) {
	s.lines = strings.Split(string(text), "\n")
	documents, err := parseLenient(text)
	if err != nil {
		line, content := findErrorLine(text, err)
		s.report(line, 0, explainSyntax(err, content))
		return value{}, false
	}
	if len(documents) == 0 {
		s.report(1, 0, errNoHosts)
		return value{}, false
	}
	root = value{src: s}.child("", documents[0])
	if len(documents) > 1 {
		root.child("", documents[1]).fail(hinted("a second YAML document starts here",
			"an inventory is one document: remove the --- above"))
	}
	return root, sizeChecker{root, map[*yaml.Node]int{}}.size(documents[0]) <= maxExpandedSize
}

// parseDocuments returns the documents that are not empty.
func parseDocuments(text []byte) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		if root := document.Content[0]; root.Tag != nullTag {
			documents = append(documents, root)
		}
	}
}

// findErrorLine finds the line that causes a syntax error, as the end of the shortest prefix that fails in the same way.
// The library's own number is missing for some errors, and for others is where the enclosing block starts.
func findErrorLine(text []byte, syntaxErr error) (line int, content string) {
	const lookBack = 3
	lines := bytes.SplitAfter(text, []byte("\n"))
	i := sort.Search(len(lines)-1, func(i int) bool {
		_, err := parseDocuments(bytes.Join(lines[:i+1], nil))
		return err != nil && err.Error() == syntaxErr.Error()
	})
	// A non-breaking space after a colon makes its line plain text, which fails only at the next key.
	for j := i - 1; j >= 0 && j >= i-lookBack; j-- {
		if bytes.Contains(lines[j], []byte(":"+nbsp)) {
			return j + 1, string(lines[j])
		}
	}
	return i + 1, string(lines[i])
}

var syntaxPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

func explainSyntax(err error, line string) error {
	cause := "not valid YAML: " + syntaxPrefix.ReplaceAllString(err.Error(), "")
	switch {
	case strings.Contains(cause, "unknown anchor"):
		// The name is left out: it may be a password that starts with a star.
		return hinted("not valid YAML: an alias names no anchor", "define the &anchor above its use; quote a value that starts with *")
	case strings.ContainsRune(line, 0):
		return hinted(cause, "save the file as UTF-8")
	case strings.Contains(line, `\`):
		return hinted(cause, "a backslash between double quotes starts an escape: use single quotes, and write / for \\/")
	case strings.HasPrefix(line, "```"):
		return hinted(cause, "remove the ``` lines, which are Markdown")
	case strings.ContainsAny(line, "\t"+nbsp):
		return hinted(cause, "use plain spaces, not tabs or non-breaking spaces")
	default:
		return hinted(cause, "check the indentation and brackets, and quote values that contain [ ] { } or a colon")
	}
}

// sizeChecker guards against aliases that loop or expand without bound. It visits each node once.
type sizeChecker struct {
	root  value
	sizes map[*yaml.Node]int // of anchored nodes; 0 while one is being visited
}

// size estimates a node's bytes with aliases expanded. It also reports custom tags and invalid UTF-8.
func (in sizeChecker) size(node *yaml.Node) int {
	const overhead = 8
	fail := func(err error) { in.root.child("", node).fail(err) }
	if node.Kind == yaml.AliasNode {
		if in.sizes[node.Alias] == 0 {
			fail(fmt.Errorf("the alias *%s is not below the end of its anchor's value", node.Value))
			return maxExpandedSize + 1
		}
		return in.sizes[node.Alias]
	}
	if node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.Tag, "!!") {
		fail(hinted("YAML tags are not supported", "quote a value that starts with !"))
	}
	if strings.ContainsRune(node.Value, utf8.RuneError) {
		fail(hinted("this value is not valid UTF-8", "save the file as UTF-8"))
	}
	total := overhead + len(node.Value)
	for _, child := range node.Content {
		size := in.size(child)
		if size > maxExpandedSize {
			return size
		}
		if total += size; total > maxExpandedSize {
			fail(fmt.Errorf("aliases expand this value beyond the limit of %d MiB", maxExpandedSize>>20))
			return total
		}
	}
	if node.Anchor != "" {
		in.sizes[node] = total
	}
	return total
}
