package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

// notText stands for a variable that is a list, a mapping, or in Ansible's vault.
const notText = "\x00"

var tabIndented = regexp.MustCompile(`(?m)^ *\t\s*[^\s#]`)

// A yamlMapping is decoded by the library, which resolves merges, and refuses repeated keys.
type yamlMapping map[string]yaml.Node

func (p *parser) readAnsibleYAML(text string) {
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(text), &root); err != nil {
		if tabIndented.MatchString(text) {
			err = hint.Add(err, "indent with spaces, as YAML allows no tabs there")
		}
		p.problems = append(p.problems, fmt.Errorf("%s: %w", p.Name, err))
		return
	}
	if len(root.Content) == 0 {
		return
	}
	walk := yamlWalk{parser: p, ansibleInventory: newAnsibleInventory()}
	walk.each(root.Content[0], func(name string, group *yaml.Node) { walk.readGroup(name, group) })
	p.addAnsibleHosts(walk.ansibleInventory)
}

type yamlWalk struct {
	*parser
	*ansibleInventory
	visits int
}

// each visits the entries of a mapping in the file's order.
func (w *yamlWalk) each(node *yaml.Node, visit func(key string, value *yaml.Node)) {
	const maxVisits = 20 * maxHosts // aliases can multiply them, or make a loop
	var mapping yamlMapping
	if cmp.Or(node.Alias, node).Kind != yaml.MappingNode && node.ShortTag() != "!!null" {
		w.fail(node.Line, hint.Add(errors.New("expected a mapping"),
			"in Ansible's YAML, each group and each host is a key with a colon after it, and no dash before it"))
	} else if err := node.Decode(&mapping); err != nil {
		w.fail(node.Line, errors.New(strings.Join(strings.Fields(err.Error()), " ")))
	}
	for _, key := range slices.SortedFunc(maps.Keys(mapping), func(a, b string) int {
		return cmp.Or(mapping[a].Line-mapping[b].Line, mapping[a].Column-mapping[b].Column)
	}) {
		w.visits++
		if w.visits > maxVisits {
			w.fail(node.Line, fmt.Errorf("aliases expand the file beyond the limit of %d keys", maxVisits))
			return
		}
		visit(key, new(mapping[key]))
	}
}

func (w *yamlWalk) readGroup(name string, group *yaml.Node) {
	w.each(group, func(key string, value *yaml.Node) {
		switch key {
		case "vars":
			maps.Copy(w.group(name).variables, w.readVariables(value))
		case "hosts":
			w.each(value, func(pattern string, host *yaml.Node) {
				if err := w.addHosts(pattern, name, w.readVariables(host), host.Line); err != nil {
					w.fail(host.Line, err)
				}
			})
		case "children":
			w.each(value, func(child string, group *yaml.Node) {
				if parents := &w.group(child).parents; !slices.Contains(*parents, name) {
					*parents = append(*parents, name)
				}
				w.readGroup(child, group)
			})
		default:
			w.fail(value.Line, hint.Add(fmt.Errorf("the group %.100q has the key %.100q", name, key),
				"a group has hosts, children and vars"))
		}
	})
}

func (w *yamlWalk) readVariables(node *yaml.Node) variables {
	found := variables{}
	w.each(node, func(name string, value *yaml.Node) {
		switch value = cmp.Or(value.Alias, value); {
		case value.Kind != yaml.ScalarNode || value.Tag == "!vault":
			found[name] = notText
		case value.Tag != "!!null":
			found[name] = strings.TrimSpace(value.Value)
		}
	})
	return found
}
