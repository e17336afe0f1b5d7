// Package netfilter reads the listings of iptables and nft just well enough to tell that a packet is sure to be refused.
package netfilter

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// A Hook is where a packet meets the rules.
type Hook string

// The hooks that filter.
const (
	Input   Hook = "input"
	Forward Hook = "forward"
	Output  Hook = "output"
)

// A Packet is the first of an IPv4 connection. A field that is zero may have any value.
type Packet struct {
	Hook     Hook
	In, Out  string
	To       netip.Addr
	Protocol string
	Port     int
}

// A Table is a set of chains that can jump to each other.
type Table struct {
	// Name is IPTables, or nft's family and name.
	Name   string
	chains []*chain
}

type chain struct {
	name  string
	hook  Hook // empty unless packets start here
	drops bool // by its policy
	rules []rule
}

type rule struct {
	conditions []condition
	verdict    verdict
	target     string
}

type verdict int

const (
	none verdict = iota
	accept
	refuse
	jump
	back
)

// A condition says whether it holds for a packet.
type condition func(Packet) answer

type answer int

const (
	no answer = iota
	maybe
	yes
)

// HasChain reports whether the table has a chain of any of the names.
func (t Table) HasChain(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return t.chain(name) != nil })
}

func (t Table) chain(name string) *chain {
	if i := slices.IndexFunc(t.chains, func(c *chain) bool { return c.name == name }); i >= 0 {
		return t.chains[i]
	}
	return nil
}

// Refuses names the chain in which the packet starts, if no rule may accept it before one, or the policy, is sure to refuse it.
func (t Table) Refuses(p Packet) (chain string, byPolicy bool) {
	for _, c := range t.chains {
		if c.hook != p.Hook {
			continue
		}
		if result := t.walk(c, p); result == refuse || (result == none && c.drops) {
			return c.name, result == none
		}
	}
	return "", false
}

// walk returns the chain's verdict, and accepts where a rule may accept. The kernel allows no loop of jumps.
func (t Table) walk(c *chain, p Packet) verdict {
	if c == nil {
		return none
	}
	mayHaveLeft := false
	for _, r := range c.rules {
		matches := yes
		for _, holds := range r.conditions {
			matches = min(matches, holds(p))
		}
		if matches == no {
			continue
		}
		result := r.verdict
		if result == jump {
			result = t.walk(t.chain(r.target), p)
		}
		switch {
		case result == accept:
			return accept
		case result == back && matches == yes:
			return none
		case result == back:
			mayHaveLeft = true
		case result == refuse && matches == yes && !mayHaveLeft:
			return refuse
		}
	}
	return none
}

func unknown(Packet) answer { return maybe }

func never(Packet) answer { return no }

func not(c condition) condition { return func(p Packet) answer { return yes - c(p) } }

// anyOf holds if test does for one of the values, and the packet has the field that it looks at.
func anyOf(values []string, isKnown bool, test func(value string) bool) answer {
	switch {
	case !isKnown:
		return maybe
	case slices.ContainsFunc(values, test):
		return yes
	}
	return no
}

func inLink(names []string) condition {
	return func(p Packet) answer { return isLink(names, p.In) }
}

func outLink(names []string) condition {
	return func(p Packet) answer { return isLink(names, p.Out) }
}

func isLink(names []string, link string) answer {
	return anyOf(names, link != "", func(name string) bool {
		start := strings.TrimRight(name, "+*")
		return name == link || (start != name && strings.HasPrefix(link, start))
	})
}

// protocol matches by protocol. A packet without one may be TCP or UDP.
func protocol(names []string) condition {
	return func(p Packet) answer {
		numbers := map[string]string{"tcp": "6", "udp": "17"}
		carriesData := slices.ContainsFunc(names, func(name string) bool { return !strings.Contains(name, "icmp") })
		return anyOf(names, p.Protocol != "" || !carriesData, func(name string) bool { return name == p.Protocol || name == numbers[p.Protocol] })
	}
}

func port(spans []string) condition {
	return func(p Packet) answer {
		return anyOf(spans, p.Port != 0, func(span string) bool { return HasPort(span, p.Port) })
	}
}

// HasPort reports whether a port is in a firewall's list, such as 80,8000:8080 or 2379-2380.
func HasPort(list string, port int) bool {
	return slices.ContainsFunc(strings.Split(list, ","), func(span string) bool {
		low, high, isSpan := strings.Cut(strings.ReplaceAll(span, ":", "-"), "-")
		if !isSpan {
			high = low
		}
		first, _ := strconv.Atoi(low) // what is no number holds no port
		last, _ := strconv.Atoi(high)
		return first <= port && port <= last
	})
}

func destination(ranges []string) condition {
	var prefixes []netip.Prefix
	for _, text := range ranges {
		if !strings.Contains(text, "/") {
			text += "/32"
		}
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			return unknown
		}
		prefixes = append(prefixes, prefix)
	}
	return func(p Packet) answer {
		switch {
		case !p.To.IsValid():
			return maybe
		case slices.ContainsFunc(prefixes, func(prefix netip.Prefix) bool { return prefix.Contains(p.To) }):
			return yes
		}
		return no
	}
}

func state(names []string) condition {
	return func(Packet) answer {
		if slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, "dnat") }) {
			return maybe
		}
		return anyOf(names, true, func(name string) bool { return strings.EqualFold(name, "new") })
	}
}
