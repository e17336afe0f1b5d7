package inventory

import "github.com/yurtfleet/yurtfleet/internal/inventory/schema"

// A reader reads one key's value into the place that it was made for, and says how that value may be written.
type reader struct {
	shape func() schema.Shape // a function, so that reading a host does not build it
	read  func(value)
}

// into reads a scalar with parse. It leaves dst alone if the value is omitted or wrong.
func into[T any](dst *T, parse func(string) (T, error)) reader {
	shape := schema.Text
	switch any(dst).(type) {
	case *int:
		shape = schema.Integer
	case *bool, **bool:
		shape = schema.Boolean
	}
	return reader{shape, func(v value) {
		if text, ok := v.text(); ok {
			if parsed, err := parse(text); v.ok(err) {
				*dst = parsed
			}
		}
	}}
}

// textInto reads a scalar without checking it.
func textInto(dst *string) reader {
	return into(dst, func(text string) (string, error) { return text, nil })
}

// pathInto reads a path on the workstation, and makes it absolute.
func pathInto(dst *string) reader {
	return reader{schema.Text, func(v value) { into(dst, v.src.parsePath).read(v) }}
}

// choiceInto reads one of the choices.
func choiceInto[T ~string](dst *T, choices ...T) reader {
	return reader{enum(choices...), into(dst, oneOf(choices...)).read}
}

func enum[T ~string](choices ...T) func() schema.Shape {
	return func() schema.Shape { return schema.Shape{Enum: toStrings(choices)} }
}

// listInto reads a list, or text with commas, with parse.
func listInto(dst *[]string, parse func(string) (string, error)) reader {
	return reader{schema.TextList, func(v value) {
		for _, item := range v.items() {
			text, _ := item.text()
			for _, word := range splitList(text) {
				if parsed, err := parse(word); item.ok(err) && item.withinLimit(len(*dst)) {
					*dst = append(*dst, parsed)
				}
			}
		}
	}}
}

// nested reads a mapping with these keys.
func nested(known keys) reader {
	return reader{known.shape, func(v value) { v.readKeys(known) }}
}

// deferred only saves the value, for a key that cannot be read before some of the others.
func deferred(dst *value, shape func() schema.Shape) reader {
	return reader{shape, func(v value) { *dst = v }}
}

// savingPosition also saves where the value is, for an error that is found later.
func (r reader) savingPosition(dst *value) reader {
	return reader{r.shape, func(v value) {
		*dst = v
		r.read(v)
	}}
}

// named gives the shape a name in the JSON Schema.
func (r reader) named(name string) reader {
	return reader{func() schema.Shape { return r.shape().Named(name) }, r.read}
}
