package inventory

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// Selection holds raw flag values: comma lists of names and globs.
// Values of one field add up; the fields narrow each other.
type Selection struct {
	Groups  []string // a role, else a pool or a name in groups; pool:NAME and site:NAME are explicit
	Hosts   []string // names and addresses
	Exclude []string // anything that Groups or Hosts takes
}

// IsZero reports whether no value was given. An empty string is a value, and Select refuses it.
func (s Selection) IsZero() bool {
	return len(s.Groups)+len(s.Hosts)+len(s.Exclude) == 0
}

// Select returns the selected hosts in inventory order. A pattern that names nothing is an error, as is an empty result.
func (inv *Inventory) Select(s Selection) ([]Host, error) {
	groups, hosts := groupIndex(inv.Hosts), hostIndex(inv.Hosts)
	knownGroups := func() string { return "groups: " + joinTruncated(slices.Sorted(maps.Keys(groups))) }
	knownHosts := func() string { return "hosts: " + joinTruncated(hostNames(inv.Hosts)) }
	knownBoth := func() string { return knownGroups() + "; " + knownHosts() }

	inGroups, groupErr := match("--group", s.Groups, knownGroups, groups)
	inHosts, hostErr := match("--host", s.Hosts, knownHosts, hosts)
	excluded, excludeErr := match("--exclude", s.Exclude, knownBoth, groups, hosts)
	if err := errors.Join(groupErr, hostErr, excludeErr); err != nil {
		return nil, err
	}
	var selected []Host
	for i, h := range inv.Hosts {
		if (len(s.Groups) == 0 || inGroups[i]) && (len(s.Hosts) == 0 || inHosts[i]) && !excluded[i] {
			selected = append(selected, h)
		}
	}
	if len(selected) == 0 {
		return nil, hinted("the selection leaves no host", "%s", knownBoth())
	}
	return selected, nil
}

// index maps a lower-case name to the positions of the hosts that it stands for.
type index map[string][]int

func (x index) add(name string, position int) {
	name = strings.ToLower(name)
	x[name] = append(x[name], position)
}

func groupIndex(hosts []Host) index {
	x := index{string(Master): nil, string(Cloud): nil, string(Edge): nil}
	for i, h := range hosts {
		for _, name := range h.GroupNames() {
			x.add(name, i)
		}
	}
	return x
}

func hostIndex(hosts []Host) index {
	x := index{}
	for i, h := range hosts {
		x.add(h.String(), i)
		if h.Address != "" {
			x.add(h.Address, i)
			x.add(h.addressAndPort(), i)
		}
	}
	return x
}

// lookup returns the hosts that a pattern stands for, and whether it names anything.
func (x index) lookup(pattern string) (positions []int, known bool, err error) {
	// The exact name goes first, because [::1]:22 is also a glob.
	if positions, known = x[pattern]; known || !strings.ContainsAny(pattern, "*?[") {
		return positions, known, nil
	}
	prefix := qualifier(pattern)
	for name, members := range x {
		matches, err := path.Match(pattern, name)
		if err != nil {
			return nil, false, err
		}
		// Without the prefix test, *berlin or p* would reach into pool: and site: names.
		if matches && qualifier(name) == prefix {
			positions, known = append(positions, members...), true
		}
	}
	return positions, known, nil
}

func qualifier(name string) string {
	if prefix, _, found := strings.Cut(name, ":"); found && (prefix == "pool" || prefix == "site") {
		return prefix
	}
	return ""
}

func match(flag string, values []string, known func() string, indexes ...index) (map[int]bool, error) {
	matched := map[int]bool{}
	var errs []error
	for _, value := range values {
		patterns := splitList(strings.ToLower(value))
		if len(patterns) == 0 {
			// An unset shell variable must not select the whole fleet.
			errs = append(errs, hinted(flag+" is empty", "%s", known()))
		}
		for _, pattern := range patterns {
			found, err := markMatches(matched, pattern, indexes)
			if err != nil {
				errs = append(errs, fmt.Errorf("%s %q: %w", flag, pattern, err))
			} else if !found {
				errs = append(errs, hinted(fmt.Sprintf("%s %q matches nothing", flag, pattern), "%s", known()))
			}
		}
	}
	return matched, errors.Join(errs...)
}

func markMatches(matched map[int]bool, pattern string, indexes []index) (found bool, err error) {
	for _, x := range indexes {
		positions, known, err := x.lookup(pattern)
		if err != nil {
			return false, err
		}
		found = found || known
		for _, i := range positions {
			matched[i] = true
		}
	}
	return found, nil
}

func splitList(s string) []string {
	var items []string
	for item := range strings.SplitSeq(s, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func hostNames(hosts []Host) []string {
	names := make([]string, len(hosts))
	for i, h := range hosts {
		names[i] = h.String()
	}
	return names
}
