package netfilter

import (
	"regexp"
	"strings"
)

var (
	baseChain = regexp.MustCompile(`^type filter hook (\w+) `)
	// nftWord keeps a set in braces, and a text in quotes, together.
	nftWord = regexp.MustCompile(`\{[^}]*\}|"[^"]*"|\S+`)
	// noCondition matches what only counts or logs.
	noCondition = regexp.MustCompile(`\bcounter( packets \d+ bytes \d+)?|\blog( prefix "[^"]*")?( level \w+)?|\bmeta `)
)

// ParseNFT reads the lines of nft list ruleset, and returns the tables that see IPv4.
func ParseNFT(lines []string) (tables []Table) {
	var current *chain
	seesIPv4 := false
	for _, line := range lines {
		line = strings.TrimSpace(line)
		words := strings.Fields(line)
		switch {
		case len(words) == 0:
		case words[0] == "table" && len(words) > 2:
			if seesIPv4 = words[1] == "ip" || words[1] == "inet"; seesIPv4 {
				tables = append(tables, Table{Name: words[1] + " " + words[2]})
			}
		case words[0] == "chain" && len(words) > 1 && seesIPv4:
			current = &chain{name: words[1]}
			last := &tables[len(tables)-1]
			last.chains = append(last.chains, current)
		case line == "}":
			current = nil
		case current == nil:
		case words[0] == "type":
			if base := baseChain.FindStringSubmatch(line); base != nil {
				current.hook, current.drops = Hook(base[1]), strings.Contains(line, "policy drop")
			}
		default:
			current.rules = append(current.rules, parseNFTRule(line))
		}
	}
	return tables
}

func parseNFTRule(line string) (r rule) {
	words := nftWord.FindAllString(noCondition.ReplaceAllString(comment.ReplaceAllString(line, ""), ""), -1)
	for len(words) > 0 {
		switch words[0] {
		case "accept", "queue", "xt": // the last is an extension of iptables that nft cannot show
			r.verdict = accept
		case "drop", "reject":
			r.verdict = refuse
		case "return":
			r.verdict = back
		case "jump", "goto":
			r.verdict, r.target = jump, words[min(1, len(words)-1)]
		case "{": // a chain without a name
			r.verdict = accept
		}
		if r.verdict != none {
			return r
		}
		words = r.takeNFTCondition(words)
	}
	return r
}

// takeNFTCondition adds the condition with which words start, and returns the rest.
func (r *rule) takeNFTCondition(words []string) []string {
	field, rest := words[0], words[1:]
	switch field {
	case "ip6", "icmp", "icmpv6":
		r.conditions = append(r.conditions, never)
		return rest
	case "tcp", "udp":
		r.conditions = append(r.conditions, protocol([]string{field}))
		return rest
	case "ip", "ct", "th":
		return rest
	case "vmap": // of a field that is not known here
		r.verdict = accept
		return nil
	}
	build, isKnown := map[string]func([]string) condition{
		"iif": inLink, "iifname": inLink, "oif": outLink, "oifname": outLink,
		"protocol": protocol, "l4proto": protocol, "daddr": destination, "dport": port, "state": state,
	}[field]
	if isKnown && len(rest) > 1 && rest[0] == "vmap" && field == "state" && !strings.Contains(rest[1], "new") {
		return nil
	}
	isNegated := len(rest) > 0 && rest[0] == "!="
	if isNegated {
		rest = rest[1:]
	}
	// A named set, a comparison or a concatenation says too little.
	if !isKnown || len(rest) == 0 || strings.ContainsAny(rest[0], "@<>&") || rest[0] == "." || rest[0] == "vmap" {
		r.conditions = append(r.conditions, unknown)
		return rest
	}
	holds := build(strings.FieldsFunc(rest[0], func(c rune) bool { return strings.ContainsRune(`{}", `, c) }))
	if isNegated {
		holds = not(holds)
	}
	r.conditions = append(r.conditions, holds)
	return rest[1:]
}
