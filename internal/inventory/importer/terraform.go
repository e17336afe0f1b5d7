package importer

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/inventory"
)

// readTerraform reads what terraform output -json prints.
// An output is taken as a list of hosts if its name gives a role, or if its objects have a role attribute.
func (p *parser) readTerraform(text string) {
	var outputs map[string]struct{ Value any }
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber() // keeps large numbers as they are written
	if err := decoder.Decode(&outputs); err != nil {
		p.fail(1, hint.Add(err, "give it all that terraform output -json prints, without an output's name"))
		return
	}
	unused, outputByRole := map[string]bool{}, map[inventory.Role]string{}
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		var value yaml.Node // a node is easier to walk than an any
		if err := value.Encode(outputs[name].Value); err != nil {
			p.fail(name, err)
		}
		o := output{unused: map[string]bool{}}
		rows := o.rowsOf(&value)
		role := roleFromName(name)
		switch {
		case p.roleFromFlag(name) != "":
		case role != "" && p.flagNamesOutput(role, slices.Collect(maps.Keys(outputs))):
			rows = nil
		case role != "" && outputByRole[role] != "":
			p.fail(name, hint.Addf(fmt.Errorf("this output and %q may list the same hosts", outputByRole[role]),
				"name each one that counts, as in --role %s=%s", name, role))
		case role != "":
			outputByRole[role] = name
		case !slices.ContainsFunc(rows, func(r row) bool { return r["role"] != "" }):
			rows = nil
		}
		if rows == nil {
			unused[name] = true
			continue
		}
		p.noteLeftOut("attributes", o.unused)
		if o.err != nil {
			p.fail(name, o.err)
		}
		for _, r := range rows {
			h, err := r.host(name)
			if err != nil {
				p.fail(name, err)
				continue
			}
			if r["role"] == "" || p.roleFromFlag(name) != "" {
				h.roleNames = []string{name}
			}
			if !strings.ContainsAny(h.Address, ".:") {
				p.note("%.100q of the output %.100q was taken for a host's name", h.Address, name)
			}
			p.hosts = append(p.hosts, h)
		}
	}
	p.noteLeftOut("outputs", unused)
}

// flagNamesOutput reports whether --role gives this role to one of the outputs.
func (p *parser) flagNamesOutput(role inventory.Role, outputs []string) bool {
	return slices.ContainsFunc(outputs, func(name string) bool { return p.roleFromFlag(name) == role })
}

// An output collects what is found while one output's value is turned into rows.
type output struct {
	err    error           // why it cannot be used as a list of hosts
	unused map[string]bool // the attributes that stand for no key
}

// rowsOf returns a row for each host. The value is an address, an object with one, a list of either, or a map of either by name.
func (o *output) rowsOf(value *yaml.Node) (rows []row) {
	switch value.Kind {
	case yaml.ScalarNode:
		if value.Tag == "!!null" {
			o.err = hint.Add(errors.New("an address in it is null"), "run terraform apply first")
		} else if value.Tag == "!!str" && !isNumber(value.Value) {
			return []row{{"address": strings.TrimSpace(value.Value)}}
		}
	case yaml.MappingNode:
		r, others := attributesOf(value)
		if r["address"]+r["host"]+r["publicip"]+r["nodeip"]+r["role"]+r["name"] != "" {
			for _, name := range others {
				o.unused[name] = true
			}
			return []row{r}
		}
		for pair := range slices.Chunk(value.Content, 2) {
			if len(meaningfulWords(pair[0].Value)) == 0 && len(value.Content) > 2 {
				o.err = hint.Add(fmt.Errorf("%.60q and its neighbours may list the same hosts", pair[0].Value),
					"make an output of one of them")
			}
			inner := o.rowsOf(pair[1])
			if len(inner) == 1 && pair[1].Kind != yaml.SequenceNode && inner[0]["name"] == "" {
				inner[0]["name"] = pair[0].Value
			}
			rows = append(rows, inner...)
		}
	default:
		for _, item := range value.Content {
			rows = append(rows, o.rowsOf(item)...)
		}
	}
	return rows
}

// isNumber tells an output such as edge_count from an address.
func isNumber(text string) bool {
	_, err := strconv.ParseFloat(text, 64)
	return err == nil
}

func attributesOf(object *yaml.Node) (r row, others []string) {
	r = row{}
	for pair := range slices.Chunk(object.Content, 2) {
		switch column, value := columnOf(pair[0].Value), pair[1]; {
		case value.Tag == "!!null":
		case column == "":
			others = append(others, pair[0].Value)
		case column == "labels" && value.Kind == yaml.MappingNode:
			for label := range slices.Chunk(value.Content, 2) {
				r["label:"+label[0].Value] = strings.TrimSpace(label[1].Value)
			}
		case value.Kind == yaml.SequenceNode:
			var items []string
			for _, item := range value.Content {
				items = append(items, item.Value)
			}
			r[column] = strings.Join(items, ",")
		default:
			r[column] = strings.TrimSpace(value.Value)
		}
	}
	return r, others
}
