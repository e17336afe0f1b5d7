package inventory

import (
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

const (
	nullTag  = "!!null"
	mergeTag = "!!merge"
)

// value is a place in the document. Reading nodes, rather than decoding into structs, keeps scalars
// as they were written, and lets reading go on after a problem.
type value struct {
	src          *source
	node         *yaml.Node // never an alias; nil for an absent key
	path         string     // the keys that lead here, such as cluster.network
	line, column int
}

// child is the value under key; an empty key is a list's item.
func (v value) child(key string, node *yaml.Node) value {
	if v.path != "" && key != "" {
		v.path += "."
	}
	v.path += key
	if v.node = node; node != nil {
		v.line, v.column = node.Line, node.Column
		if node.Kind == yaml.AliasNode {
			v.node = node.Alias
		}
	}
	return v
}

// fail reports err at the value's position.
func (v value) fail(err error) {
	if v.path != "" {
		err = withPrefix(v.path, err)
	}
	v.src.report(v.line, v.column, err)
}

// ok returns true if err is nil, and otherwise reports it.
func (v value) ok(err error) bool {
	if err != nil {
		v.fail(err)
	}
	return err == nil
}

func (v value) is(kind yaml.Kind) bool { return v.node != nil && v.node.Kind == kind }

// omitted is true for an absent key, null, and blank text.
func (v value) omitted() bool {
	return v.node == nil || v.is(yaml.ScalarNode) && (v.node.Tag == nullTag || strings.TrimSpace(v.node.Value) == "")
}

func (v value) expect(kind yaml.Kind) bool {
	if v.is(kind) {
		return true
	}
	names := map[yaml.Kind]string{yaml.ScalarNode: "a single value", yaml.SequenceNode: "a list", yaml.MappingNode: "a mapping"}
	cause := fmt.Sprintf("expected %s, found %s", names[kind], names[v.node.Kind])
	if kind == yaml.MappingNode {
		v.fail(hinted(cause, "write key: value, with a space after the colon and no dash before the key"))
	} else {
		v.fail(hinted(cause, "quote a value that starts with [ or {"))
	}
	return false
}

// text is a scalar as written, without surrounding space. It is false if omitted or of another kind.
func (v value) text() (string, bool) {
	if v.omitted() || !v.expect(yaml.ScalarNode) {
		return "", false
	}
	return strings.TrimSpace(v.node.Value), true
}

// items are a list's values that are not omitted. Any other value counts as a list of one.
func (v value) items() []value {
	if v.omitted() {
		return nil
	}
	if !v.is(yaml.SequenceNode) {
		return []value{v}
	}
	var items []value
	for _, node := range v.node.Content {
		if item := v.child("", node); !item.omitted() {
			items = append(items, item)
		}
	}
	return items
}

// entry is a key of a mapping with its value.
type entry struct {
	name       string
	key, value value
}

// entries are a mapping's own entries, then those of its << merges that it does not have already.
func (v value) entries() []entry { return v.entriesNamed(func(key string) string { return key }) }

// entriesNamed is entries, with each key renamed by canonical. Two keys with the same new name count as repeated.
func (v value) entriesNamed(canonical func(key string) string) []entry {
	var entries []entry
	taken := map[string]bool{}
	v.eachEntry(canonical, func(e entry) {
		if !taken[e.name] {
			taken[e.name] = true
			entries = append(entries, e)
		}
	})
	return entries
}

func (v value) eachEntry(canonical func(key string) string, visit func(entry)) {
	if v.omitted() || !v.expect(yaml.MappingNode) {
		return
	}
	var merges []value
	firstLine := map[string]int{}
	for pair := range slices.Chunk(v.node.Content, 2) {
		key := v.child("", pair[0])
		if !key.expect(yaml.ScalarNode) {
			continue
		}
		name := canonical(key.node.Value)
		if line, repeated := firstLine[name]; repeated {
			key.fail(fmt.Errorf("the key %.100q is repeated; it is first on line %d", name, line))
			continue
		}
		firstLine[name] = key.line
		if key.node.Tag == mergeTag {
			merges = v.child("", pair[1]).items()
		} else {
			visit(entry{name, key, v.child(name, pair[1])})
		}
	}
	for _, merged := range merges {
		merged.eachEntry(canonical, visit)
	}
}

// withinLimit reports whether a list may grow, and fails if not.
// Lists are limited because they are copied to every host of a pool or a range.
func (v value) withinLimit(length int) bool {
	if length >= maxListLength {
		v.fail(fmt.Errorf("more than the limit of %d entries", maxListLength))
	}
	return length < maxListLength
}

// union joins lists into a new one without repeats.
func union(lists ...[]string) []string {
	var all []string
	seen := map[string]bool{}
	for _, item := range slices.Concat(lists...) {
		if !seen[item] {
			seen[item] = true
			all = append(all, item)
		}
	}
	return all
}
