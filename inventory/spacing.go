package inventory

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// nbsp is the non-breaking space, which comes with text copied from web pages, chats and word processors.
const nbsp = "\u00a0"

var (
	// indentation matches a line's leading space, including the dashes of list items.
	indentation  = regexp.MustCompile(`(?m)^(?:-?[ \t\x{a0}])+`)
	blankLine    = regexp.MustCompile(`(?m)^[ \t]+(\r?)$`)
	tabIndented  = regexp.MustCompile(`(?m)^\t+[^\s#]`)
	spacesFirst  = regexp.MustCompile(`(?m)^ [ \t]*[^\s#]`)
	blockScalar  = regexp.MustCompile(`(?m)[:-]\s+[|>][\d+-]*\s*(#.*)?$`)
	straySpacing = regexp.MustCompile(`^-?\x{a0}|\x{a0}$|\x{a0}#|:\x{a0}`)
)

// parseLenient is parseDocuments, also for text with tabs or non-breaking spaces where YAML wants plain ones.
// Text that is right as it stands is never changed.
func parseLenient(text []byte) ([]*yaml.Node, error) {
	documents, err := parseDocuments(text)
	if err == nil && !slices.ContainsFunc(documents, hasStraySpacing) {
		return documents, nil
	}
	if respaced, ok := parseRespaced(text); ok {
		return respaced, nil
	}
	return documents, err
}

func hasStraySpacing(node *yaml.Node) bool {
	isUnquoted := node.Kind == yaml.ScalarNode && node.Style == 0
	return isUnquoted && straySpacing.MatchString(node.Value) || slices.ContainsFunc(node.Content, hasStraySpacing)
}

// refuseStraySpacing fails if a non-breaking space stands where YAML needs a plain one.
// It is for files that other programs read too, as they would take it as part of a key or a value.
func refuseStraySpacing(text []byte) error {
	nodes, _ := parseDocuments(text) // the file's reader reports the rest
	for {
		i := slices.IndexFunc(nodes, hasStraySpacing)
		switch {
		case i < 0:
			return nil
		case nodes[i].Kind == yaml.ScalarNode:
			return hinted(fmt.Sprintf("line %d has a non-breaking space where YAML wants a plain one", nodes[i].Line),
				"replace it, or quote the value")
		}
		nodes = nodes[i].Content
	}
}

// parseRespaced parses the text with its tabs and non-breaking spaces made plain, except inside values.
// To find those, it parses twice: with a space for each non-breaking one, and with a tab. Where a value differs, it had one.
func parseRespaced(text []byte) ([]*yaml.Node, bool) {
	// Beside spaces a tab has no known width, and in a block of text it may be content.
	mayWidenTabs := !blockScalar.Match(text) && (!tabIndented.Match(text) || !spacesFirst.Match(text))
	text = indentation.ReplaceAllFunc(text, func(found []byte) []byte {
		found = bytes.ReplaceAll(found, []byte(nbsp), []byte(" "))
		if !mayWidenTabs || bytes.HasPrefix(found, []byte(" ")) && bytes.HasSuffix(found, []byte(" \t")) {
			return found
		}
		return bytes.ReplaceAll(bytes.ReplaceAll(found, []byte("-\t"), []byte("- ")), []byte("\t"), []byte("  "))
	})
	if mayWidenTabs {
		text = blankLine.ReplaceAll(text, []byte("$1"))
	}
	spaced, err := parseDocuments(bytes.ReplaceAll(text, []byte(nbsp), []byte(" ")))
	if err != nil {
		return nil, false
	}
	tabbed, err := parseDocuments(bytes.ReplaceAll(text, []byte(nbsp), []byte("\t")))
	return spaced, err == nil && slices.EqualFunc(spaced, tabbed, restoreSpacing)
}

// restoreSpacing puts the non-breaking spaces back into spaced's values. It is false if the two trees differ in shape.
func restoreSpacing(spaced, tabbed *yaml.Node) bool {
	if len(spaced.Value) != len(tabbed.Value) {
		return false
	}
	var restored strings.Builder
	for i := range len(spaced.Value) {
		if spaced.Value[i] == ' ' && tabbed.Value[i] == '\t' {
			restored.WriteString(nbsp)
		} else {
			restored.WriteByte(spaced.Value[i])
		}
	}
	spaced.Value = restored.String()
	return slices.EqualFunc(spaced.Content, tabbed.Content, restoreSpacing)
}
