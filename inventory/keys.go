package inventory

import (
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/yurtfleet/yurtfleet/internal/inventory/schema"
)

// A key is one key of a mapping. The tables of keys are the only description of the inventory's format:
// the reader goes by them, and so, through [Shape], do the JSON Schema and the writer.
type key struct {
	name        string
	reader      reader
	description string // shown by editors, and in a starter file
}

// keys lists what a mapping may have, in the order in which it is written.
type keys []key

// Shape describes the inventory's keys, for yurtfleet's JSON Schema and the inventories that it writes.
func Shape() schema.Shape { return new(rootEntry).keys().shape() }

func (known keys) shape() (shape schema.Shape) {
	for _, k := range known {
		shape.Keys = append(shape.Keys, schema.Key{Name: k.name, Description: k.description, Shape: k.reader.shape()})
	}
	return shape
}

// requiring is shape, with the named keys marked as required.
func (known keys) requiring(names ...string) schema.Shape {
	shape := known.shape()
	for i, k := range shape.Keys {
		shape.Keys[i].Required = slices.Contains(names, k.Name)
	}
	return shape
}

// requiringAny is shape, for a mapping that needs at least one of the named keys.
func (known keys) requiringAny(names ...string) schema.Shape {
	shape := known.shape()
	for i, k := range shape.Keys {
		shape.Keys[i].Sufficient = slices.Contains(names, k.Name)
	}
	return shape
}

func (known keys) index(name string) int {
	return slices.IndexFunc(known, func(k key) bool { return k.name == name })
}

func (known keys) sortedNames() (names []string) {
	for _, k := range known {
		names = append(names, k.name)
	}
	slices.Sort(names)
	return names
}

// canonicalName finds the key that was meant, in any letter case, with or without _ and -, singular or plural.
func (known keys) canonicalName(written string) string {
	if known.index(written) >= 0 {
		return written
	}
	normal := normalizeKey(written)
	// The exact form goes first, so that http is not taken for https.
	for _, spelling := range []string{normal, strings.TrimSuffix(normal, "s"), normal + "s"} {
		for _, k := range known {
			if normalizeKey(k.name) == spelling {
				return k.name
			}
		}
	}
	return written
}

func normalizeKey(name string) string {
	return strings.ReplaceAll(strings.ReplaceAll(strings.ToLower(name), "_", ""), "-", "")
}

// readKeys reads a mapping with fixed keys, and reports whether it had no others. It ignores keys that start with x-.
func (v value) readKeys(known keys) (allKnown bool) {
	allKnown = v.omitted() || v.is(yaml.MappingNode)
	for _, e := range v.entriesNamed(known.canonicalName) {
		if i := known.index(e.name); i >= 0 {
			known[i].reader.read(e.value)
		} else if !strings.HasPrefix(strings.ToLower(e.name), "x-") {
			v.src.maskValueAt(e.key.line, e.key.column)
			e.key.fail(unknownKey(e.name, known.sortedNames()))
			allKnown = false
		}
	}
	return allKnown
}

func unknownKey(name string, known []string) error {
	if before, _, found := strings.Cut(name, ":"); found {
		// What follows the colon may be a password.
		return hinted(fmt.Sprintf("no space after %.100q", before+":"), "write key: value, with a plain space after the colon")
	}
	cause := fmt.Sprintf("unknown key %.100q", name)
	if strings.Contains(name, nbsp) {
		return hinted(cause, "replace the non-breaking spaces with plain ones")
	}
	if guess, ok := closestName(name, known); ok {
		return hinted(cause, "did you mean %q?", guess)
	}
	return hinted(cause, "the keys here are %s", joinTruncated(known))
}
