// Package firewall reads the rules of firewalld and ufw, and lists those that a node lacks.
package firewall

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/yurtfleet/yurtfleet/playbook/internal/firewall/netfilter"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// A Firewall is an active firewalld or ufw, as its listings describe it.
type Firewall interface {
	// Missing lists the rules that it needs in order to let the traffic through.
	Missing(Traffic) []Rule
}

// Parse returns the active firewalls among a host's facts.
func Parse(values map[string][]string) (active []Firewall) {
	if values["ufw-policy"] != nil {
		active = append(active, parseUFW(values))
	}
	if values["firewalld-runtime"] != nil {
		active = append(active, parseFirewalld(values))
	}
	return active
}

// A Rule is one that the host's firewall lacks.
type Rule struct {
	// Firewall is firewalld or ufw.
	Firewall string
	// Admits says what it lets through, and Command adds it by hand.
	Admits, Command string
	// Optional is true if the node works without it as things are.
	Optional bool
	// Denied is true if a rule of the user's says the opposite. That one is never overruled.
	Denied bool

	// Lines add it.
	Lines []script.Line
}

// A Port is one that a part of the node listens on.
type Port struct {
	Number   int
	Protocol string
	// For names that part.
	For     string
	Clients Clients
}

// Clients says who connects to a port.
type Clients int

// The kinds of client.
const (
	ThisHost Clients = iota
	OtherMasters
	OtherHosts
)

func (p Port) String() string { return fmt.Sprintf("%d/%s", p.Number, p.Protocol) }

func (p Port) isAmong(list string) bool { return netfilter.HasPort(list, p.Number) }

// Describe names the port and what it is for.
func (p Port) Describe() string { return fmt.Sprintf("%s (%s)", p, p.For) }

// Traffic is what a firewall must let through.
type Traffic struct {
	// To is the node's IP.
	To    netip.Addr
	Ports []Port
	// Peers are samples of where it comes from, and Link is the interface that it arrives on.
	Peers []netip.Addr
	Link  string
	Pods  netip.Prefix

	SingleMaster, HasHub, Bridged bool
}

func (t Traffic) isOptional(port Port) bool { return port.Clients == OtherMasters && t.SingleMaster }

// comesFrom reports whether a rule's source, an address or a range, covers other nodes.
func (t Traffic) comesFrom(source string) bool {
	return slices.ContainsFunc(t.Peers, ParseRange(source).Contains)
}

func (t Traffic) podsAreIn(source string) bool {
	covering := ParseRange(source)
	return covering.Contains(t.Pods.Addr()) && covering.Bits() <= t.Pods.Bits()
}

// ParseRange reads a range or a single address. Anything else gives a range that holds and overlaps nothing.
func ParseRange(text string) netip.Prefix {
	if address, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(address, address.BitLen())
	}
	prefix, _ := netip.ParsePrefix(text)
	return prefix.Masked()
}
