package inventory

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"gopkg.in/yaml.v3"
)

func (o *Overlay) readYAML(v value) {
	for _, e := range v.entries() {
		if e.name == "apiVersion" || e.name == "kind" {
			e.key.fail(hinted(e.name+" cannot be set", "list only the fields to change"))
			continue
		}
		if *o == nil {
			*o = Overlay{}
		}
		(*o)[e.name] = e.value.toAny()
	}
}

// toAny decodes a value with YAML's types, into Go values that can be marshalled as JSON.
func (v value) toAny() any {
	switch {
	case v.is(yaml.MappingNode):
		mapping := map[string]any{}
		for _, e := range v.entries() {
			mapping[e.name] = e.value.toAny()
		}
		return mapping
	case v.is(yaml.SequenceNode):
		list := make([]any, len(v.node.Content))
		for i, node := range v.node.Content {
			list[i] = v.child("", node).toAny()
		}
		return list
	}
	switch v.node.Tag {
	case nullTag:
		return nil
	case "!!bool":
		return decode[bool](v)
	case "!!int":
		return decode[int64](v)
	case "!!float":
		number := decode[float64](v)
		if math.IsInf(number, 0) || math.IsNaN(number) {
			v.fail(fmt.Errorf("%q is not a finite number", v.node.Value))
		}
		return number
	}
	return v.node.Value
}

func decode[T any](v value) (decoded T) {
	if v.node.Decode(&decoded) != nil {
		v.fail(fmt.Errorf("%.100q does not fit the type %T", v.node.Value, decoded))
	}
	return decoded
}

func (o *Overlay) readTOML(v value) {
	if v.omitted() {
		return
	}
	if !v.is(yaml.ScalarNode) {
		v.fail(hinted("expected TOML text", "write config: | and indent the TOML below it"))
		return
	}
	var config map[string]any
	if _, err := toml.Decode(v.node.Value, &config); err != nil {
		if syntax, ok := errors.AsType[toml.ParseError](err); ok {
			err = errors.New(syntax.Message)
			if v.node.Style&yaml.LiteralStyle != 0 {
				v.line, v.column = v.node.Line+syntax.Position.Line, 0
			}
		}
		v.fail(fmt.Errorf("not valid TOML: %w", err))
		return
	}
	for _, err := range checkContainerd(config) {
		v.fail(err)
	}
	*o = config
}

func checkContainerd(config map[string]any) (errs []error) {
	const hint = `use version 2, which containerd 1.7 and 2 both read, with tables such as [plugins."io.containerd.grpc.v1.cri"]`
	if version, set := config["version"]; set && version != int64(2) {
		errs = append(errs, hinted(fmt.Sprintf("config version %#v is not supported", version), hint))
	}
	for _, key := range []string{"apiVersion", "kind"} {
		if _, set := config[key]; set {
			errs = append(errs, hinted(key+" cannot be set", "list only the fields to change"))
		}
	}
	plugins, _ := config["plugins"].(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(plugins)) {
		// Version 1 has short names, and version 3 splits the CRI plugin.
		if strings.Count(name, ".") < 3 || strings.HasPrefix(name, "io.containerd.cri.v1.") {
			errs = append(errs, hinted(fmt.Sprintf("%q is not a plugin's name in config version 2", name), hint))
		}
	}
	if _, err := json.Marshal(config); err != nil {
		errs = append(errs, fmt.Errorf("a value cannot be used: %w", err))
	}
	return errs
}
