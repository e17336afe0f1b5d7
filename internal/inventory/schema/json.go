package schema

import "encoding/json"

type object = map[string]any

// JSON returns the JSON Schema of a whole inventory, for editors. It has each key only in its usual spelling.
func JSON(root Shape) (string, error) {
	defs := definitions{}
	document := defs.convert(root)
	document["$schema"] = "https://json-schema.org/draft/2020-12/schema"
	document["title"] = "yurtfleet inventory"
	document["$defs"] = defs
	text, err := json.MarshalIndent(document, "", "  ")
	return string(text) + "\n", err
}

// definitions holds the named shapes that have been converted so far.
type definitions map[string]object

// convert returns the JSON Schema of s. Like the reader, it allows empty values and x- keys.
func (d definitions) convert(s Shape) object {
	switch {
	case s.Name != "":
		d[s.Name] = d.convert(s.Named(""))
		return object{"$ref": "#/$defs/" + s.Name}
	case s.Alternative != nil:
		other := *s.Alternative
		s.Alternative = nil
		return object{"anyOf": []object{d.convert(s), d.convert(other)}}
	case s.Keys != nil:
		return d.convertKeys(s.Keys)
	case s.Values != nil:
		return object{"type": AnyMapping().Types, "additionalProperties": d.convert(*s.Values)}
	case s.Items != nil:
		item := d.convert(*s.Items)
		return object{"anyOf": []object{{"type": "array", "items": item}, item}}
	case s.Enum != nil:
		var words []any
		for _, word := range s.Enum {
			words = append(words, word)
		}
		return object{"enum": append(words, nil)}
	}
	return object{"type": s.Types}
}

func (d definitions) convertKeys(keys []Key) object {
	properties := object{}
	var required []string
	var choices []object
	for _, key := range keys {
		property := d.convert(key.Shape)
		property["description"] = key.Description
		properties[key.Name] = property
		if key.Required {
			required = append(required, key.Name)
		}
		if key.Sufficient {
			choices = append(choices, object{"required": []string{key.Name}})
		}
	}
	mapping := object{
		"type":                 AnyMapping().Types,
		"properties":           properties,
		"patternProperties":    object{"^x-": true},
		"additionalProperties": false,
	}
	if required != nil {
		mapping["required"] = required
	}
	if choices != nil {
		mapping["anyOf"] = choices
	}
	return mapping
}
