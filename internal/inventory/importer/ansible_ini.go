package importer

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/google/shlex"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

var (
	iniSection = regexp.MustCompile(`^\[\s*([^:\]\s]+)(?::(vars|children))?\s*\]\s*([#;].*)?$`)
	// iniLiteral matches a number or a quoted value, which Ansible reads as Python would: a comment may follow it.
	iniLiteral = regexp.MustCompile(`^(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|(\d+))\s*(?:#.*)?$`)
)

func (p *parser) readINI(text string) {
	a, group, kind, number := newAnsibleInventory(), "ungrouped", "", 0
	defined, named := map[string]bool{"all": true, "ungrouped": true}, map[string]int{}
	for line := range strings.Lines(text) {
		number++
		line = strings.TrimSpace(line)
		section := iniSection.FindStringSubmatch(line)
		switch {
		case line == "" || line[0] == '#' || line[0] == ';':
		case section != nil:
			group, kind = section[1], section[2]
			defined[group], named[group] = defined[group] || kind != "vars", number
		case line[0] == '[' && strings.HasSuffix(line, "]") && !isIP(strings.Trim(line, "[]")):
			p.fail(number, hint.Add(errors.New("this is not a section"), "write [group], [group:vars] or [group:children]"))
		case kind == "vars":
			name, value, ok := strings.Cut(line, "=")
			if !ok {
				p.fail(number, fmt.Errorf("expected name=value in [%s:vars]", group))
			}
			a.group(group).variables[strings.TrimSpace(name)] = unquote(strings.TrimSpace(value))
		case kind == "children":
			name := strings.Fields(line)[0]
			child := a.group(name)
			named[name] = number
			child.parents = append(child.parents, group)
		default:
			p.readHostLine(a, group, line, number)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		if !defined[name] {
			p.fail(named[name], hint.Add(fmt.Errorf("there is no group %.100q", name), "correct the name, or add its section"))
		}
	}
	p.addAnsibleHosts(a)
}

func unquote(value string) string {
	if parts := iniLiteral.FindStringSubmatch(value); parts != nil {
		return strings.NewReplacer(`\"`, `"`, `\'`, `'`, `\\`, `\`).Replace(parts[1] + parts[2] + parts[3])
	}
	return value
}

func (p *parser) readHostLine(a *ansibleInventory, group, line string, number int) {
	words, err := shlex.Split(line)
	if err != nil || len(words) == 0 {
		p.fail(number, errors.New("a quote is not closed"))
		return
	}
	own := variables{}
	for _, word := range words[1:] {
		name, value, ok := strings.Cut(word, "=")
		if strings.HasPrefix(word, ";") {
			break
		}
		if !ok || name == "" { // it is not shown, as it may be part of a password
			p.fail(number, hint.Add(fmt.Errorf("expected only name=value after %.100q", words[0]),
				"put no space around the =, and quote a value with spaces"))
			return
		}
		own[name] = value
	}
	if err := a.addHosts(words[0], group, own, number); err != nil {
		p.fail(number, err)
	}
}
