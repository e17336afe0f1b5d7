package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/shlex"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/inventory/writer"
)

type variables map[string]string

// An ansibleInventory is an Ansible inventory, read from INI or YAML.
type ansibleInventory struct {
	order  []*ansibleHost
	hosts  map[string]*ansibleHost
	groups map[string]*ansibleGroup
}

type ansibleHost struct {
	alias     string
	line      int
	variables variables
	groups    []string
}

type ansibleGroup struct {
	variables variables
	parents   []string
}

func newAnsibleInventory() *ansibleInventory {
	return &ansibleInventory{hosts: map[string]*ansibleHost{}, groups: map[string]*ansibleGroup{}}
}

func (a *ansibleInventory) group(name string) *ansibleGroup {
	if a.groups[name] == nil {
		a.groups[name] = &ansibleGroup{variables: variables{}}
	}
	return a.groups[name]
}

var (
	hostRange   = regexp.MustCompile(`\[(?:(\d{1,9}):(\d{1,9})|([a-z]):([a-z]))(?::([1-9]\d{0,8}))?\]`)
	patternPort = regexp.MustCompile(`^((?:[^:\[]|\[[^\]]*\])+):(\d+)$`)
)

// addHosts adds the hosts of a pattern to a group. The pattern may have ranges and a port.
func (a *ansibleInventory) addHosts(pattern, group string, own variables, line int) error {
	if parts := patternPort.FindStringSubmatch(pattern); parts != nil {
		pattern, own["ansible_port"] = parts[1], cmp.Or(own["ansible_port"], parts[2])
	}
	aliases, err := expandRanges(pattern, maxHosts)
	for _, alias := range aliases {
		h := a.hosts[alias]
		if h == nil {
			if len(a.order) == maxHosts {
				return errTooManyHosts
			}
			h = &ansibleHost{alias: alias, line: line, variables: variables{}}
			a.hosts[alias], a.order = h, append(a.order, h)
		}
		maps.Copy(h.variables, own)
		h.groups = append(h.groups, group)
	}
	return err
}

// expandRanges lists the names that a pattern stands for. It fails if there are more than limit.
func expandRanges(pattern string, limit int) (names []string, err error) {
	parts := hostRange.FindStringSubmatch(pattern)
	if parts == nil {
		return []string{strings.Trim(pattern, "[]")}, nil // brackets around an IPv6 address
	}
	first, _ := strconv.Atoi(parts[1])
	last, _ := strconv.Atoi(parts[2])
	stride, _ := strconv.Atoi(cmp.Or(parts[5], "1"))
	format := fmt.Sprintf("%%0%dd", len(parts[1]))
	if parts[3] != "" {
		first, last, format = int(parts[3][0]), int(parts[4][0]), "%c"
	}
	if first > last {
		return nil, fmt.Errorf("the range %s runs backwards", parts[0])
	}
	count := (last-first)/stride + 1
	if count > limit || len(pattern) > 1000 {
		return nil, errTooManyHosts
	}
	for n := first; n <= last && err == nil; n += stride {
		var more []string
		more, err = expandRanges(strings.Replace(pattern, parts[0], fmt.Sprintf(format, n), 1), limit/count)
		names = append(names, more...)
	}
	return names, err
}

// groupsByPrecedence lists the host's groups and their ancestors, in the order in which Ansible applies their variables.
func (a *ansibleInventory) groupsByPrecedence(h *ansibleHost) ([]string, error) {
	const visiting = -1
	all, depths := map[string]bool{"all": true}, map[string]int{}
	var visit func(name string) error
	visit = func(name string) error {
		if depths[name] == visiting {
			return fmt.Errorf("the group %.100q is among its own children", name)
		}
		if all[name] {
			return nil
		}
		all[name], depths[name] = true, visiting
		depth := 1
		for _, parent := range a.group(name).parents {
			if err := visit(parent); err != nil {
				return err
			}
			depth = max(depth, depths[parent]+1)
		}
		depths[name] = depth
		return nil
	}
	for _, name := range h.groups {
		if err := visit(name); err != nil {
			return nil, err
		}
	}
	priority := func(name string) int {
		n, _ := strconv.Atoi(cmp.Or(a.group(name).variables["ansible_group_priority"], "1"))
		return n
	}
	return slices.SortedFunc(maps.Keys(all), func(x, y string) int {
		return cmp.Or(depths[x]-depths[y], priority(x)-priority(y), strings.Compare(x, y))
	}), nil
}

// addAnsibleHosts resolves each host's variables, and adds the host.
func (p *parser) addAnsibleHosts(a *ansibleInventory) {
	unused := map[string]bool{}
	for _, source := range a.order {
		groups, err := a.groupsByPrecedence(source)
		if err != nil {
			p.fail(source.line, err)
			return
		}
		all := variables{}
		for _, group := range groups {
			maps.Copy(all, a.group(group).variables)
		}
		maps.Copy(all, source.variables)
		if connection := all["ansible_connection"]; !isSSH(connection) {
			p.note("%.100q was left out, as its connection is %.40q", source.alias, connection)
			continue
		}
		if slices.Equal(source.groups, []string{"bastion"}) && p.roleFromFlag("bastion") == "" { // as Kubespray names it
			p.note("the bastion %.100q was left out; hosts behind it need it as their ssh.jump", source.alias)
			continue
		}
		h, err := all.host(source.alias)
		if err != nil {
			p.fail(source.line, fmt.Errorf("%.100q: %w", source.alias, err))
			continue
		}
		for name := range all {
			unused[name] = true
		}
		h.Groups = slices.DeleteFunc(groups, func(name string) bool { return name == "all" || name == "ungrouped" })
		slices.Reverse(h.Groups)
		p.hosts = append(p.hosts, sourceHost{Host: h, place: strconv.Itoa(source.line), roleNames: slices.Clone(h.Groups)})
	}
	p.noteLeftOut("variables", unused)
	if p.HasVariableFiles {
		p.note("group_vars and host_vars were not read; to include them, import what this prints: ansible-inventory --list --yaml")
	}
}

// isSSH reports whether an ansible_connection goes over SSH.
func isSSH(connection string) bool {
	return connection == "" || connection == "smart" || strings.Contains(connection, "ssh") || strings.Contains(connection, "paramiko")
}

// host builds a host from the variables, and deletes those that it uses.
func (v variables) host(alias string) (h writer.Host, err error) {
	take := func(names ...string) (value string) { // as in Ansible, the last name wins
		for _, name := range names {
			value = cmp.Or(v[name], value)
			if strings.Contains(v[name], "{{") || v[name] == notText {
				err = hint.Add(fmt.Errorf("%s is a template, is encrypted, or is no single value", name),
					"write its value out")
			}
			delete(v, name)
		}
		return value
	}
	h.Address, h.NodeIP = cmp.Or(take("ansible_host", "ansible_ssh_host"), alias), take("ip")
	if h.Address != alias && !isIP(alias) {
		h.Name = strings.ReplaceAll(alias, "_", "-")
	}
	h.SSH.User, h.SSH.Key = take("ansible_user", "ansible_ssh_user"), take("ansible_private_key_file", "ansible_ssh_private_key_file")
	port, portErr := parsePort(take("ansible_port", "ansible_ssh_port"))
	h.SSH.Port = port
	take("ansible_group_priority", "ansible_connection")
	for _, name := range []string{"ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args"} {
		text := v[name]
		jump, more, jumpErr := findJumpHost(take(name))
		h.SSH.Jump, err = cmp.Or(h.SSH.Jump, jump), errors.Join(err, jumpErr)
		if more { // put it back, so that it is noted as left out
			v[name] = text
		}
	}
	return h, errors.Join(err, portErr)
}

var (
	jumpOption  = regexp.MustCompile(`(?i)^(?:-J|(?:-o)?ProxyJump[= ])(.+)$`)
	proxyOption = regexp.MustCompile(`(?i)^(?:-o)?ProxyCommand[= ]`)
	proxyBySSH  = regexp.MustCompile(`(?i)^(?:-o)?ProxyCommand[= ]ssh(?: -q)?(?: -W %h:%p(?: -q)? ([^-\s]\S*)| ([^-\s]\S*) -W %h:%p)$`)
)

// findJumpHost finds the jump host among ssh's arguments, and tells whether there are others.
func findJumpHost(arguments string) (jump string, more bool, err error) {
	words, err := shlex.Split(arguments)
	for i := 0; i < len(words); i++ {
		word := words[i]
		if (word == "-J" || word == "-o") && i+1 < len(words) {
			i++
			word += words[i]
		}
		switch {
		case jumpOption.MatchString(word):
			jump = jumpOption.ReplaceAllString(word, "$1")
		case proxyBySSH.MatchString(word):
			jump = proxyBySSH.ReplaceAllString(word, "$1$2")
		case proxyOption.MatchString(word): // without it, the address could be another machine's
			return "", false, hint.Add(errors.New("its ProxyCommand cannot be imported"),
				"move it to ~/.ssh/config, which yurtfleet reads")
		default:
			more = true
		}
	}
	return jump, more, err
}
