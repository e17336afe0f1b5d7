// Package schema describes the shape of an inventory's values, and prints it as a JSON Schema.
// The keys themselves are listed in package inventory, each beside the code that reads it.
package schema

// A Shape says how a value may be written. It has one of Keys, Values, Items, Enum and Types.
type Shape struct {
	Name        string   // if set, the JSON Schema defines the shape once, under this name
	Keys        []Key    // a mapping with fixed keys, in the order in which they are written
	Values      *Shape   // a mapping whose keys the user chooses
	Items       *Shape   // a list, or one item without brackets
	Enum        []string // one of these words
	Types       []string // JSON types
	Alternative *Shape   // another form that is read, but never written
}

// A Key is one key of a mapping.
type Key struct {
	Name, Description string
	// Of the keys that are Sufficient, a mapping needs one.
	Required, Sufficient bool
	Shape                Shape
}

// Text is any single value, since the reader takes numbers and booleans as they are written.
func Text() Shape {
	return Shape{Name: "text", Types: []string{"string", "number", "boolean", "null"}}
}

// Integer is a whole number, which may be quoted.
func Integer() Shape { return Shape{Types: []string{"integer", "string", "null"}} }

// Boolean is true or false, or a word such as yes.
func Boolean() Shape { return Shape{Types: []string{"boolean", "string", "null"}} }

// AnyMapping is a mapping in another project's format.
func AnyMapping() Shape { return Shape{Types: []string{"object", "null"}} }

// TextList is a list of single values.
func TextList() Shape { return ListOf(Text()) }

// TextMap is a mapping of names to single values.
func TextMap() Shape { return MapOf(Text()) }

// ListOf is a list of items.
func ListOf(item Shape) Shape { return Shape{Items: &item} }

// MapOf is a mapping of names to values.
func MapOf(value Shape) Shape { return Shape{Values: &value} }

// Or returns s with other as its alternative, and without its name.
func (s Shape) Or(other Shape) Shape {
	s.Name, s.Alternative = "", &other
	return s
}

// Named returns s with a name.
func (s Shape) Named(name string) Shape {
	s.Name = name
	return s
}
