// Package overlay merges, compares and prints the free-form settings that an inventory has for a component.
package overlay

import (
	"encoding/json"
	"maps"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/yurtfleet/yurtfleet/inventory"
)

// Merge returns our settings with the user's on top, table by table.
func Merge(ours, users inventory.Overlay) inventory.Overlay {
	merged := inventory.Overlay{}
	maps.Copy(merged, ours)
	for key, value := range users {
		if ourTable, usersTable := table(merged[key]), table(value); ourTable != nil && usersTable != nil {
			value = Merge(ourTable, usersTable)
		}
		merged[key] = value
	}
	return merged
}

// Args returns both sets of flags. Where they differ, the second wins.
func Args(args, over inventory.Args) inventory.Args {
	all := inventory.Args{}
	maps.Copy(all, args)
	maps.Copy(all, over)
	return all
}

// Without returns all, less the fields that Merge would have set from users.
func Without(all, users inventory.Overlay) inventory.Overlay {
	rest := maps.Clone(all)
	for key, value := range users {
		if allTable, usersTable := table(rest[key]), table(value); allTable != nil && usersTable != nil {
			rest[key] = Without(allTable, usersTable)
		} else {
			delete(rest, key)
		}
	}
	return rest
}

// Fields names all that are set, with dots.
func Fields(settings inventory.Overlay) []string { return Differences(nil, settings) }

// Differences names, with dots, the fields in which two overlays differ.
func Differences(a, b inventory.Overlay) (fields []string) {
	for _, key := range slices.Sorted(maps.Keys(Merge(a, b))) {
		tableA, tableB := table(a[key]), table(b[key])
		if (tableA != nil || a[key] == nil) && (tableB != nil || b[key] == nil) {
			for _, field := range Differences(tableA, tableB) {
				fields = append(fields, key+"."+field)
			}
		} else if JSON(a[key]) != JSON(b[key]) {
			fields = append(fields, key)
		}
	}
	return fields
}

// At returns the value at a path of keys, or nil.
func At(value any, path ...string) any {
	for _, key := range path {
		value = table(value)[key]
	}
	return value
}

// Flags lists a program's flags in a fixed order.
func Flags(args inventory.Args) (flags []string) {
	for _, name := range slices.Sorted(maps.Keys(args)) {
		flags = append(flags, "--"+name+"="+args[name])
	}
	return flags
}

// JSON encodes settings as one line, which is the same for equal settings.
func JSON(settings any) string { return string(encoded(json.Marshal(settings))) }

// YAML encodes settings for files and diffs. Empty ones give "".
func YAML(settings inventory.Overlay) string {
	if len(settings) == 0 {
		return ""
	}
	return string(encoded(yaml.Marshal(settings)))
}

func encoded(text []byte, err error) []byte {
	if err != nil {
		panic(err) // the inventory admits only what JSON can hold
	}
	return text
}

func table(value any) inventory.Overlay {
	switch value := value.(type) {
	case inventory.Overlay:
		return value
	case map[string]any:
		return value
	}
	return nil
}
