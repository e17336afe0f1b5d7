package firewall

import (
	"fmt"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

type ufw struct {
	rules []ufwRule
	// policies has the defaults, under INPUT and FORWARD.
	policies map[string]string
}

// A ufwRule is one for IPv4 traffic that comes in.
type ufwRule struct {
	allows, routed                        bool
	protocol, ports, to, from, onlyOnLink string
}

// parseUFW reads the "tuple" comments, which are how ufw itself reads its rules back.
func parseUFW(values map[string][]string) ufw {
	firewall := ufw{policies: map[string]string{}}
	for _, line := range values["ufw-policy"] {
		chain, policy, _ := strings.Cut(line, " ")
		firewall.policies[chain] = policy
	}
	for _, line := range values["ufw-rule"] {
		line, _, _ = strings.Cut(line, " comment=")
		fields := strings.Fields(line) // ACTION PROTOCOL PORTS TO SOURCE-PORTS FROM [APP APP] DIRECTION
		if len(fields) < 7 || fields[4] != "any" {
			continue
		}
		direction, link, _ := strings.Cut(fields[len(fields)-1], "_")
		action, routed := strings.CutPrefix(fields[0], "route:")
		if direction == "in" {
			firewall.rules = append(firewall.rules, ufwRule{
				allows: strings.HasPrefix(action, "allow") || strings.HasPrefix(action, "limit"), routed: routed,
				protocol: fields[1], ports: fields[2], to: fields[3], from: fields[5], onlyOnLink: link,
			})
		}
	}
	return firewall
}

func (u ufw) Missing(t Traffic) (rules []Rule) {
	// The first rule that matches decides, and else the policy.
	need := func(rule Rule, words, policy string, matches func(ufwRule) bool) {
		i := slices.IndexFunc(u.rules, func(r ufwRule) bool { return r.routed == (policy == "FORWARD") && matches(r) })
		if (i >= 0 && u.rules[i].allows) || (i < 0 && u.policies[policy] == "ACCEPT") {
			return
		}
		rule.Firewall, rule.Command, rule.Denied, rule.Lines = "ufw", "ufw "+words, i >= 0, []script.Line{script.AddUFW(words)}
		rules = append(rules, rule)
	}
	const anywhere = "0.0.0.0/0"
	for _, port := range t.Ports {
		words := fmt.Sprintf("allow proto %s to %s port %d", port.Protocol, anywhere, port.Number)
		need(Rule{Admits: port.Describe(), Optional: t.isOptional(port)}, words, "INPUT", func(r ufwRule) bool {
			return (r.protocol == "any" || r.protocol == port.Protocol) && (r.ports == "any" || port.isAmong(r.ports)) &&
				t.comesFrom(r.from) && ParseRange(r.to).Contains(t.To) && (r.onlyOnLink == "" || r.onlyOnLink == t.Link)
		})
	}
	pods := t.Pods.String()
	isBlanket := func(r ufwRule) bool { return r.protocol == "any" && r.ports == "any" && r.onlyOnLink != t.Link }
	fromPods := func(r ufwRule) bool { return isBlanket(r) && r.to == anywhere && t.podsAreIn(r.from) }
	toPods := func(r ufwRule) bool { return isBlanket(r) && r.from == anywhere && t.podsAreIn(r.to) }
	// Pods reach the API through the hub. Both of our pod networks forward by rules of their own, after ufw's.
	need(Rule{Admits: "pods' traffic to the host", Optional: !t.HasHub}, "allow from "+pods, "INPUT", fromPods)
	need(Rule{Admits: "forwarding from pods", Optional: true}, "route allow from "+pods, "FORWARD", fromPods)
	need(Rule{Admits: "forwarding to pods", Optional: true}, "route allow to "+pods, "FORWARD", toPods)
	return rules
}
